//! Packs the running binary as a plugin and has DSH install it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dsh_adapter::{Home, Package};
use sha2::{Digest, Sha256};

use crate::terminal::print_line;

const NAME: &str = env!("CARGO_BIN_NAME");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const DEFAULT_PROFILES: [&str; 4] = ["web", "headless", "sdk", "acp"];
/// DSH makes this one on first use too, but it is for those who choose each plugin themselves.
const MINIMAL_PROFILE: &str = "sdk-minimal";
/// A copy's folder is named by this many hex digits of its hash.
const BUILD_DIGITS: usize = 12;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Setup {
    /// A DSH profile to add it to; may be repeated.
    #[arg(long = "profile", value_name = "NAME", default_values = DEFAULT_PROFILES)]
    profiles: Vec<String>,
    /// The path of DSH's command.
    #[arg(long, value_name = "PATH", default_value = "dsh")]
    dsh: PathBuf,
}

impl Setup {
    pub(crate) fn run(&self) -> Result<()> {
        let home = Home::from_env()?;
        let (packages, profiles) = (home.packages(), home.folder().join("profiles"));
        self.check_names(&profiles)?;

        // Without the lock, another `setup` could remove this copy before a profile refers to it.
        fs_err::create_dir_all(&packages)?;
        let lock = fs_err::File::create(packages.join("lock"))?;
        lock.file().lock()?;

        let (build, tarball) = write_copy(&packages)?;
        for profile in &self.profiles {
            self.add(&tarball, profile)?;
            print_line(format_args!("Added to the profile `{profile}`."))?;
        }
        let removed = remove_old_copies(&packages, &build, &profiles)
            .and_then(|()| remove_former_copies(&home.former_packages(), &profiles));
        if let Err(error) = removed {
            eprintln!("warning: Older copies of the plugin were not removed: {error}");
        }

        let program = profiles.join(&self.profiles[0]).join("node_modules").join(".bin").join(NAME);
        Ok(print_line(format_args!(
            "Installed {NAME} {VERSION} (build {build}). Start DSH, or restart it.\n\
             For `doctor`, `login` and the other commands, run:\n  {}",
            crate::invocation::typed(&program)
        ))?)
    }

    /// DSH takes any name, and would make a profile that nobody starts.
    fn check_names(&self, profiles: &Path) -> Result<()> {
        let mut known: Vec<_> = DEFAULT_PROFILES.map(String::from).into();
        for name in [MINIMAL_PROFILE.to_owned()].into_iter().chain(manifests(profiles)?.into_keys())
        {
            if !known.contains(&name) {
                known.push(name);
            }
        }
        for name in &self.profiles {
            ensure!(
                known.contains(name),
                "DSH has no profile `{name}`. Choose from {}, or create it in DSH first.",
                known.join(", ")
            );
        }
        Ok(())
    }

    fn add(&self, tarball: &Path, profile: &str) -> Result<()> {
        let by_hand = format!("add {} in DSH's plugin manager", tarball.display());
        let dsh = which::which(&self.dsh).ok().with_context(|| {
            let dsh = self.dsh.display();
            format!("DSH's command `{dsh}` was not found. Name it with --dsh, or {by_hand}.")
        })?;
        let status = Command::new(&dsh)
            .args(["plugin", "--profile", profile, "add"])
            .arg(tarball)
            // A profile is a workspace, and pnpm 9 adds to a workspace's root only when told to.
            .args(["--workspace-root", "--loglevel=warn"])
            .stdout(io::stderr())
            .status()
            .with_context(|| format!("{} could not be started", dsh.display()))?;
        ensure!(
            status.success(),
            "`dsh plugin add` failed for the profile `{profile}` ({status}). See its message above \
             (it needs pnpm), or {by_hand}."
        );
        Ok(())
    }
}

/// Writes the tarball where pnpm can read it again later, and returns its build and its path.
fn write_copy(packages: &Path) -> Result<(String, PathBuf)> {
    let draft = package(&std::env::current_exe()?)?.write(packages)?;
    // pnpm would take a new build at an old path for the one that it has cached.
    let build = hex::encode(&Sha256::digest(fs_err::read(&draft)?)[..BUILD_DIGITS / 2]);
    let tarball = packages.join(&build).join(draft.strip_prefix(packages)?);
    fs_err::create_dir_all(packages.join(&build))?;
    fs_err::rename(draft, &tarball)?;
    Ok((build, tarball))
}

/// A binary that runs from a package takes the other platforms' along, since one home can serve
/// several: a container and its host, or an Intel and an Arm Node on one Mac.
fn package(binary: &Path) -> io::Result<Package> {
    let is_vendor = |it: &&Path| it.ends_with("vendor") && it.with_file_name("cli.js").exists();
    let mut package = Package::default();
    if let Some(vendor) = binary.ancestors().nth(2).filter(is_vendor) {
        for (platform, folder) in entries(vendor)? {
            let names = [folder.join(NAME), folder.join(format!("{NAME}.exe"))];
            if let Some(binary) = names.into_iter().find(|path| path.is_file()) {
                package = package.with_binary(&platform, binary);
            }
        }
    }
    Ok(package.with_native_binary(binary))
}

/// Removes each copy but `current` that no profile refers to, and names the profiles that do.
fn remove_old_copies(packages: &Path, current: &str, profiles: &Path) -> io::Result<()> {
    let manifests = manifests(profiles)?;
    let is_build = |name: &str| name.len() == BUILD_DIGITS && hex::decode(name).is_ok();
    for (build, folder) in entries(packages)? {
        if !is_build(&build) || build == current {
            continue;
        }
        let mut is_used = false;
        for (profile, manifest) in &manifests {
            if fs_err::read_to_string(manifest)?.contains(&build) {
                is_used = true;
                eprintln!(
                    "The profile `{profile}` keeps another build. `setup --profile {profile}` \
                     replaces it."
                );
            }
        }
        if !is_used {
            fs_err::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

/// The same in an earlier release's folder, which goes with its last copy.
fn remove_former_copies(packages: &Path, profiles: &Path) -> io::Result<()> {
    remove_old_copies(packages, "", profiles)?;
    if packages.exists() && entries(packages)?.keys().all(|name| name == "lock") {
        fs_err::remove_dir_all(packages)?;
    }
    Ok(())
}

/// The `package.json` of each profile that exists, by the profile's name.
fn manifests(profiles: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let all = entries(profiles)?.into_iter().map(|(name, path)| (name, path.join("package.json")));
    Ok(all.filter(|(_, manifest)| manifest.exists()).collect())
}

/// What is in `folder`, by name. A missing folder is an empty one.
fn entries(folder: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let named = |entry: fs_err::DirEntry| (entry.file_name().display().to_string(), entry.path());
    match fs_err::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        listing => listing?.map(|entry| entry.map(named)).collect(),
    }
}
