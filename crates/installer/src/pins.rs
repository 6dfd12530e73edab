//! The size and hash of every known archive, as other public clients of the server record them.

use crate::Target::{self, LinuxArm64, LinuxX64, MacosArm64, MacosX64, WindowsArm64, WindowsX64};

/// The version to install unless the user asks for another.
pub const DEFAULT_VERSION: &str = "1.5.2";

/// Every version that [`Archive::pinned`](crate::Archive::pinned) knows, oldest first.
pub fn versions() -> Vec<&'static str> {
    RELEASES.iter().map(|(version, _)| *version).collect()
}

pub(crate) struct Pin {
    pub(crate) target: Target,
    pub(crate) sizes: Sizes,
    pub(crate) sha256: &'static str,
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub(crate) zip: u64,
    pub(crate) server: u64,
    pub(crate) harness: u64,
}

const fn pin(target: Target, [zip, server, harness]: [u64; 3], sha256: &'static str) -> Pin {
    Pin { target, sizes: Sizes { zip, server, harness }, sha256 }
}

#[rustfmt::skip]
pub(crate) static RELEASES: &[(&str, [Pin; 6])] = &[
    ("1.3.0", [
        pin(MacosArm64, [111_456_962, 278_535_456, 118_611_392],
            "7cd97045f7b4fe81175a107cdf16f9c51484e3c78a5162cae415338bb6aa5b88"),
        pin(MacosX64, [117_245_544, 282_840_688, 124_175_392],
            "bb23956b89984bf5d354af2c3725e6c57f0cc1b7228e77a0e91c9c2bc1d47646"),
        pin(LinuxX64, [333_727_150, 926_533_965, 130_388_040],
            "9fb60956af0a9d76220a4db91ca9ac88e2a2372ad68f985ab5fceace6b825b96"),
        pin(LinuxArm64, [321_690_363, 930_848_992, 123_224_968],
            "500b0bc0fb858e88f4df404d4cedf80bf9298c178291e39e383d6c50b111cbdf"),
        pin(WindowsX64, [124_509_787, 81_437_336, 145_548_952],
            "65215e0688681fa3116e048a9eab27ef53af1bbd6f3da3f1c52bd4911d8b17f9"),
        pin(WindowsArm64, [124_654_803, 85_893_472, 135_640_216],
            "4a0f469720e9beb9438a979f543fdbfad5022ebe0992c052c590bd78b3144ca3"),
    ]),
    ("1.4.1", [
        pin(MacosArm64, [112_737_434, 280_996_576, 120_246_928],
            "f9bdd68291ae78c38d2141e63bc86b84e6cc7b9f60f71652c68435a7943deb17"),
        pin(MacosX64, [118_349_036, 285_186_624, 124_910_048],
            "27e31f096874704f14167b07ef9e84cc77134615ee41d024f7b1c957add85307"),
        pin(LinuxX64, [336_170_339, 930_826_753, 131_187_512],
            "2e37012ceb2a5c7fc7309b6e6596234fb637ee3c62a5199f65d4cbe777871384"),
        pin(LinuxArm64, [321_922_507, 933_416_796, 124_895_000],
            "609336a1c97545487e3ddd55dbd153dc0f40f4e6534486cc1c5f4c0ebb85c2da"),
        pin(WindowsX64, [129_599_308, 86_098_784, 146_036_888],
            "5f5b7d0328df17c128b2be338d4567b0d24e56ace8196e88794fec37d1372554"),
        pin(WindowsArm64, [132_507_344, 93_197_744, 136_970_904],
            "24c52bbc12aae20f55eb53d373669412d95a9c44fd59be4ea4e355918b91fbf7"),
    ]),
    ("1.4.5", [
        pin(MacosArm64, [97_923_855, 178_915_920, 122_957_936],
            "886fff7767d08994ca39eb02c3d01a7532c7325a94aa33aaf52d52068733284f"),
        pin(MacosX64, [103_577_295, 183_127_600, 127_612_208],
            "b39f3573c03b9acb9df028853f647527f1f3133f32bd77e78b796e48a205114a"),
        pin(LinuxX64, [321_783_181, 826_226_766, 133_926_136],
            "923923a0d7dc8073f66cc6f78647a3107e3a7ee2b7e1a24df8b3927b5188013b"),
        pin(LinuxArm64, [307_829_008, 831_194_025, 127_512_832],
            "7d64246633ae094f67e3bbcd2d679e89048f91346d5339313336e7483f40f056"),
        pin(WindowsX64, [100_423_655, 55_839_864, 147_843_736],
            "d24f4c73c9f96d4f44384e281c855a56c72d8eaa9c5b0fad7ccb1635c6b63f50"),
        pin(WindowsArm64, [102_703_121, 62_293_488, 139_322_008],
            "ab0a9aac8349e08ef289be6d16da8f89e3abe60eba5158032ef78c4a1220261c"),
    ]),
    ("1.5.2", [
        pin(MacosArm64, [100_309_778, 179_921_328, 129_208_672],
            "123a16d5c40a8ac99e20f01a62b68dd860fd96b1c528dfb8eaa37ca8733d4845"),
        pin(MacosX64, [106_351_992, 184_312_784, 134_350_320],
            "92addb5580577b5356d35484d72d1a113d9c5312ad766bcb304983aa8e3fbb06"),
        pin(LinuxX64, [273_964_075, 714_384_320, 139_194_456],
            "99dd8612450805011619d7b8447ce374c289e00549d8557f36790e1dd6256852"),
        pin(LinuxArm64, [264_270_419, 721_649_155, 132_598_576],
            "e729e05ef54ef0763e48900032466b47fa7c9939cde257f93ba49410ab577acb"),
        pin(WindowsX64, [105_407_645, 58_368_800, 155_357_336],
            "5cbadd4f4df698572473d8890fc26ec2dc1724501f06e3a963941daec2bd21d6"),
        pin(WindowsArm64, [108_049_351, 65_130_848, 146_707_096],
            "8a4b2ea8df2ffefae33309348752e9119d21a6d36090c0eb48631c2e8f5781ab"),
    ]),
];
