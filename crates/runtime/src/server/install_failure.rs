//! The installer's errors as failures. It speaks English and knows no settings, so the Chinese and
//! the settings' names are added here.

use agy_installer::Error;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};

pub(super) fn install_failure(error: Error) -> Failure {
    let (cause, cure) = in_chinese(&error);
    let words = Text {
        en: format!("Google's server could not be installed: {error}. {}", error.hint()),
        zh: format!("无法安装 Google 的服务端：{cause}。{cure}"),
    };
    Failure::new(Code::InstallFailed, words + settings_for(&error))
}

fn settings_for(error: &Error) -> Text {
    use Error::*;
    match error {
        Unreachable { .. } | Stalled { .. } | Interrupted { .. } | Tls { .. } => text!(
            "The settings are `proxy` and `downloadUrl`.",
            "相关设置是 `proxy` 和 `downloadUrl`。"
        ),
        InvalidProxy | Proxy { .. } => text!("The setting is `proxy`.", "相关设置是 `proxy`。"),
        InvalidUrl(_) | LocalArchive(_) | WebPage { .. } | NotZip { .. } | Status { .. } => {
            text!("The setting is `downloadUrl`.", "相关设置是 `downloadUrl`。")
        }
        InvalidSha256 | WrongHash { .. } | WrongSize { .. } => text!(
            "The settings are `downloadUrl` and `downloadSha256`.",
            "相关设置是 `downloadUrl` 和 `downloadSha256`。"
        ),
        _ => text!("Then try again.", "然后再试。"),
    }
}

/// The cause and the cure. What the system or a library has said stays as it is, in brackets.
fn in_chinese(error: &Error) -> (String, &'static str) {
    use Error::*;
    const RESUMES: &str = "请检查网络后再试，下载会从中断处继续。";
    const OTHER_BUILD: &str = "没有安装任何内容。请确认该地址上是适用于此版本和此系统的压缩包；要使用其他版本，请同时给出它的 SHA-256。";
    const UNTRUSTED: &str = "没有安装任何内容。不要信任这个压缩包，请使用 Google 发布的。";
    const AS_PUBLISHED: &str = "没有安装任何内容。请使用 Google 为此系统发布的原始压缩包。";
    const WRITABLE: &str = "请确认该目录可写，且没有正在运行的服务端在使用它。";
    match error {
        UnsupportedPlatform(platform) => (
            format!("Google 没有提供适用于 {platform} 的服务端"),
            "请使用 x86-64 或 64 位 Arm 上的 Linux、macOS 或 Windows。",
        ),
        UnknownVersion(version) => (
            format!(
                "没有 {version:?} 这个版本，已知的版本有 {}",
                agy_installer::versions().join("、")
            ),
            "请选择已知的版本，或给出其他版本的地址和 SHA-256。",
        ),
        InvalidUrl(why) => (
            format!("下载地址无效（{why}）"),
            "请填写 http、https 或 file 地址，或 zip 文件的路径。",
        ),
        InvalidSha256 => (
            "压缩包的 SHA-256 不是 64 位十六进制数".into(),
            "请填写 sha256sum 或 Get-FileHash 输出的值。",
        ),
        InvalidProxy => ("代理地址无效".into(), "请写成 http://127.0.0.1:7890 这样的形式。"),
        Unreachable { url, cause, .. } => (
            format!("连不上 {url} （{cause}）"),
            "请检查网络。也可以设置代理，或把下载地址改为镜像或本地的 zip 文件。",
        ),
        Proxy { url, proxy, cause, .. } => (
            format!("无法通过代理 {proxy} 连上 {url} （{cause}）"),
            "请确认代理正在运行，且地址和密码正确。",
        ),
        Tls { url, cause, .. } => (
            format!("无法与 {url} 建立安全连接（{cause}）"),
            "请检查系统时间。如果你的网络会检查 TLS 流量，请把它的证书加入系统（Linux 上可用 SSL_CERT_FILE 指定）。",
        ),
        Status { url, status, .. } => (
            format!("{url} 返回了 HTTP 状态码 {status}"),
            match status {
                408 | 429 | 500.. => "请稍后再试，或使用镜像。",
                _ => "请检查下载地址，以及它需要的凭据。",
            },
        ),
        Stalled { url, timeout, .. } => {
            (format!("从 {url} 下载时，{} 秒内没有收到任何数据", timeout.as_secs_f32()), RESUMES)
        }
        Interrupted { url, cause, .. } => (format!("从 {url} 下载时连接中断（{cause}）"), RESUMES),
        LocalArchive(why) => (
            format!("无法读取本地压缩包（{why}）"),
            "请检查路径。镜像地址应以 http:// 或 https:// 开头。",
        ),
        WebPage { url, .. } => (
            format!("{url} 是网页，不是 zip 压缩包"),
            "如果网络要求登录，请先登录；并确认地址指向 zip 文件本身，而不是介绍它的页面。",
        ),
        NotZip { url, .. } => {
            (format!("{url} 不是 zip 压缩包"), "请确认下载地址指向服务端的 zip 文件。")
        }
        WrongSize { url, expected, actual, .. } => {
            (format!("{url} 有 {actual} 字节，而指定的压缩包应有 {expected} 字节"), OTHER_BUILD)
        }
        ArchiveTooLarge { url, limit, .. } => {
            (format!("{url} 超过了 {limit} 字节的上限"), OTHER_BUILD)
        }
        WrongHash { url, expected, actual, .. } => {
            (format!("{url} 的 SHA-256 是 {actual}，而应为 {expected}"), OTHER_BUILD)
        }
        UnsafePath { name, .. } => (format!("压缩包中的 {name:?} 指向安装目录之外"), UNTRUSTED),
        MemberTooLarge { name, limit, .. } => {
            (format!("压缩包中的 {name:?} 超过了 {limit} 字节的上限"), UNTRUSTED)
        }
        MissingMember { name, .. } => (format!("压缩包的顶层没有 {name:?}"), AS_PUBLISHED),
        Corrupt(why) => (format!("压缩包无法解压（{why}）"), AS_PUBLISHED),
        DiskFull(why) => (format!("磁盘已满（{why}）"), "请腾出空间，安装最多需要 1.4 GB。"),
        Io(why) => (format!("读写文件失败（{why}）"), WRITABLE),
        Stopped => ("安装已停止".into(), "重新开始后会从中断处继续。"),
        Busy(folder) => (format!("{} 中有另一个安装正在进行", folder.display()), "请等它结束。"),
        NotInstalled(folder) => (format!("{} 中没有安装服务端", folder.display()), "请先安装。"),
        Damaged(file) => {
            (format!("已安装的服务端已损坏：{} 丢失或被改动", file.display()), "请重新安装以修复。")
        }
        other => (format!("安装出错（{other}）"), WRITABLE),
    }
}

#[test]
fn a_cause_is_told_in_each_language_alone() {
    let full = || std::io::Error::other("28");
    for (error, chinese) in [
        (Error::InvalidSha256, "不是 64 位十六进制数"),
        (Error::DiskFull(full()), "磁盘已满（28）"),
        (Error::Busy("/cache".into()), "/cache 中有另一个安装"),
    ] {
        let english = error.to_string();
        let Text { en, zh } = install_failure(error).whole();
        assert!(en.contains(&english) && en.is_ascii(), "{en}");
        assert!(zh.contains(chinese) && !zh.contains(&english), "{zh}");
    }
}
