//! Proxies and certificates. The proxies answer for [`REMOTE`] themselves, so it is never resolved.

use crate::child::{Child, command};
use crate::mirror::{Mirror, read_head};
use crate::support::{Home, assert_says, assert_whole, build_at, good_zip};

const REMOTE: &str = "http://mirror.invalid/server.zip";

fn proxy() -> Mirror {
    Mirror::new(|request| {
        request.send(b"HTTP/1.1 200 Connection established\r\n\r\n");
        request.head = read_head(&mut request.socket);
        request.serve(&good_zip());
    })
}

fn refusing_proxy() -> Mirror {
    Mirror::new(|request| request.reply("407 Proxy Authentication Required", b""))
}

#[test]
fn the_environments_proxy_is_used() {
    for variable in ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"] {
        let (home, proxy) = (Home::new(), proxy());
        let mut command = command(&home, &build_at(REMOTE, &good_zip()));
        command.env(variable, format!("http://{}", proxy.address));
        assert_eq!(Child::spawn(&mut command).finish(), "Installed");
        assert!(proxy.heads()[0].starts_with("connect mirror.invalid:80 "));
    }
}

#[test]
fn the_setting_overrides_the_environment() {
    let (home, chosen, ignored) = (Home::new(), proxy(), refusing_proxy());
    let mut command = command(&home, &build_at(REMOTE, &good_zip()));
    command.env("ALL_PROXY", &ignored.address).env("INSTALL_PROXY", &chosen.address);
    assert_eq!(Child::spawn(&mut command).finish(), "Installed");
    assert_eq!((chosen.heads().len(), ignored.heads().len()), (1, 0));
}

#[test]
fn a_socks_proxy_is_used() {
    use std::io::{Read, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let served = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let (mut greeting, mut target) = ([0; 2], [0; 21]);
        socket.read_exact(&mut greeting).unwrap();
        socket.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
        socket.write_all(&[5, 0]).unwrap();
        socket.read_exact(&mut target).unwrap();
        socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let head = read_head(&mut socket);
        crate::mirror::Request { number: 0, head, socket }.serve(&good_zip());
        target
    });
    let home = Home::new();
    let installer = home.installer.clone().proxy(&proxy);
    assert_whole(&installer.install(&build_at(REMOTE, &good_zip()), |_| {}).unwrap());
    assert_eq!(&served.join().unwrap()[5..19], b"mirror.invalid");
}

#[test]
fn loopback_is_never_proxied_but_where_it_redirects_to_is() {
    let front =
        Mirror::new(|request| request.reply(&format!("302 Found\r\nLocation: {REMOTE}"), b""));
    for variable in ["ALL_PROXY", "INSTALL_PROXY"] {
        let (home, proxy) = (Home::new(), proxy());
        let mut command = command(&home, &build_at(&front.url(), &good_zip()));
        assert_eq!(Child::spawn(command.env(variable, &proxy.address)).finish(), "Installed");
        assert!(matches!(&proxy.heads()[..], [only] if only.contains("mirror.invalid")));
    }
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password() {
    let (home, proxy, archive) = (Home::new(), refusing_proxy(), build_at(REMOTE, b"any"));
    let through = |proxy: &str| home.installer.clone().proxy(proxy).install(&archive, |_| {});
    let error = through(&format!("http://me:secret@{}", proxy.address)).unwrap_err();
    assert_says(&error, &format!("through the proxy {}", proxy.address), "password");
    assert!(error.to_string().contains("407") && !format!("{error:?}").contains("secret"));
    assert!(proxy.heads()[0].contains("proxy-authorization: basic"));
    assert_says(&through("not a proxy").unwrap_err(), "proxy's address is not valid", "http://");
}

/// Other systems take certificates from their own store alone.
#[cfg(target_os = "linux")]
#[test]
fn a_private_certificate_authority_is_trusted_once_the_system_names_it() {
    use std::io::Write;
    use std::sync::Arc;

    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};

    let pem = include_bytes!("fixtures/test-mirror.pem");
    let chain = vec![CertificateDer::from_pem_slice(pem).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pem).unwrap();
    #[expect(deprecated, reason = "it picks ring, the one provider that is built")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    let config = Arc::new(config.unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/server.zip", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
            let (mut tls, zip) = (rustls::StreamOwned::new(connection, socket), good_zip());
            read_head(&mut tls);
            let _ = write!(tls, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", zip.len());
            let _ = tls.write_all(&zip).and_then(|()| tls.flush());
        }
    });

    let home = Home::new();
    let mut command = command(&home, &build_at(&url, &good_zip()));
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/installer/fixtures");
    // A store with some other certificate in it, and a system with none at all.
    for store in ["test-mirror.pem", "missing.pem"] {
        command.env("SSL_CERT_FILE", format!("{fixtures}/{store}"));
        let outcome = Child::spawn(&mut command).finish();
        assert!(outcome.starts_with("Failed: no secure connection"), "{outcome}");
        assert!(outcome.contains("SSL_CERT_FILE"), "{outcome}");
    }
    command.env("SSL_CERT_FILE", format!("{fixtures}/test-ca.pem"));
    assert_eq!(Child::spawn(&mut command).finish(), "Installed");
}
