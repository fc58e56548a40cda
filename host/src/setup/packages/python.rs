//! Has uv, or else pip, resolve and unpack wheels.
//!
//! They are always those for one version of Python on one platform, so that a lock means the same
//! everywhere. Their machine code is left out.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use anyhow::{Context, ensure};
use tokio::process::Command;

use super::download::{Download, Downloaded, Job, installer};
use crate::packages::cpython::{self, NATIVE_PACKAGES};
use crate::packages::spec::{is_bare, name_of, normalise_python};
use crate::script::{EngineKind, Registry};
use crate::store::packages::Locked;

/// The older of the two engines' versions.
const PYTHON_VERSION: &str = "3.13";
const GLIBC_MINOR: u32 = 28;
/// On Windows, `python3` is usually a link to its store.
const PYTHON: &str = if cfg!(windows) { "py" } else { "python3" };

/// `--only-binary` does not stop pip from building a dependency that is given by its URL. With no
/// interpreter to start, it cannot.
const RUN_PIP: &str =
    "import os, runpy, sys; sys.executable = os.devnull; runpy.run_module('pip', run_name='__main__')";

/// Installers write these in their own ways.
const INSTALLER_FILES: [&str; 6] =
    ["RECORD", "INSTALLER", "REQUESTED", "WHEEL", "direct_url.json", "uv_cache.json"];
/// What a wheel installs beside `site-packages`.
const OUTER_FOLDERS: [&str; 4] = ["bin", "etc", "include", "share"];

pub(super) async fn resolve(
    job: &Job<'_>,
    engine: EngineKind,
    before: Option<&Locked>,
    upgraded: &[String],
) -> anyhow::Result<Download> {
    let is_cpython = engine == EngineKind::CPython;
    // The engine's snapshot has imported its packages, so those are the only versions to be had.
    let is_built_in =
        |name: &str| cpython::version_of(name).is_some() && (is_cpython || NATIVE_PACKAGES.contains(&name));
    let built_in: Vec<_> = cpython::packages().filter(|(name, _)| is_built_in(name)).map(pin).collect();
    let wanted =
        job.specs.iter().zip(&job.names).filter(|(spec, name)| !(is_built_in(name) && is_bare(spec)));
    let wanted: Vec<_> = wanted.map(|(spec, _)| spec.clone()).collect();

    let kept = before.into_iter().flat_map(|locked| &locked.packages);
    let kept = kept.filter(|package| !upgraded.contains(&package.name) && !is_built_in(&package.name));
    let all_pins: Vec<_> =
        kept.map(|package| pin((&package.name, &package.version))).chain(built_in.clone()).collect();
    let mut download = match install(job, &wanted, &all_pins, &[]).await {
        Err(_) if all_pins != built_in => install(job, &wanted, &built_in, &[]).await,
        download => download,
    }
    .map_err(with_hints)?;

    let needs_cpython =
        download.packages.iter().any(|package| NATIVE_PACKAGES.contains(&package.name.as_str()));
    if needs_cpython && !is_cpython {
        return Box::pin(resolve(job, EngineKind::CPython, before, upgraded)).await;
    }
    download.needs_cpython = needs_cpython;
    download.packages.retain(|package| !is_built_in(&package.name));
    Ok(download)
}

pub(super) async fn restore(job: &Job<'_>, locked: &Locked) -> anyhow::Result<Download> {
    let pins: Vec<_> = locked.packages.iter().map(|package| pin((&package.name, &package.version))).collect();
    // A lock may have come with a repository that the user only cloned.
    pins.iter().try_for_each(|pin| name_of(Registry::Python, pin).map(drop))?;
    install(job, &pins, &[], &["--no-deps"]).await
}

fn pin((name, version): (&str, &str)) -> String {
    format!("{name}=={version}")
}

fn with_hints(error: anyhow::Error) -> anyhow::Error {
    let said = format!("{error:#}");
    let mut lines = vec![said.clone()];
    // The last is how pip fails to build, for want of an interpreter.
    if ["wheel", "No matching distribution", "source distribution", "URL dependency", "/dev/null"]
        .iter()
        .any(|sign| said.contains(sign))
    {
        lines.push(format!("hint: a package must have a wheel for Python {PYTHON_VERSION} in the registry"));
    }
    if said.contains("requires a different Python") {
        lines.push(
            "hint: an old pip judges by its own Python, not the sandbox's; upgrade it, or install uv".into(),
        );
    }
    let is_named = |(name, _): &(&str, &str)| NATIVE_PACKAGES.contains(name) && said.contains(name);
    for built_in in cpython::packages().filter(is_named).map(pin) {
        lines.push(format!("hint: {built_in} is built in, and comes in that one version only"));
    }
    anyhow::anyhow!(lines.join("\n"))
}

async fn install(
    job: &Job<'_>,
    specs: &[String],
    constraints: &[String],
    flags: &[&str],
) -> anyhow::Result<Download> {
    if specs.is_empty() {
        return Ok(Download::default());
    }
    let target = tempfile::tempdir_in(job.path(""))?;
    std::fs::write(job.path("constraints.txt"), constraints.join("\n"))?;
    let finish = |mut command: Command| {
        command.args(["--quiet", "--only-binary", ":all:", "--python-version", PYTHON_VERSION]).args(flags);
        command.arg("--constraint").arg(job.path("constraints.txt")).arg("--target").arg(target.path());
        command.arg("--").args(specs);
        command
    };
    let mut uv = installer("uv");
    uv.current_dir(job.config_folder).args(["pip", "install", "--link-mode", "copy", "--python-platform"]);
    uv.arg(format!("x86_64-manylinux_2_{GLIBC_MINOR}"));
    let pip = |python| {
        let mut pip = installer(python);
        pip.current_dir(job.path("")).args(["-c", RUN_PIP, "install", "--no-compile", "--no-user"]);
        pip.args(["--disable-pip-version-check", "--no-warn-conflicts", "--platform=manylinux2014_x86_64"]);
        pip.args((5..=GLIBC_MINOR).map(|minor| format!("--platform=manylinux_2_{minor}_x86_64")));
        finish(pip)
    };
    ensure!(
        job.run("uv", &mut finish(uv)).await?
            || job.run("pip", &mut pip(PYTHON)).await?
            || job.run("pip", &mut pip("python")).await?,
        "Python packages are downloaded by `uv` or `pip`, and neither is on the PATH; install one"
    );
    read_installed(target.path(), &job.names)
}

fn read_installed(root: &Path, direct: &[String]) -> anyhow::Result<Download> {
    let mut folders = BTreeSet::new();
    for entry in std::fs::read_dir(root)? {
        let folder = entry?.file_name().to_string_lossy().into_owned();
        if let Some((name, version)) =
            folder.strip_suffix(".dist-info").and_then(|stem| stem.rsplit_once('-'))
        {
            folders.insert((normalise_python(name), version.to_owned(), folder.clone()));
        }
    }
    let mut download = Download::default();
    for (name, version, folder) in folders {
        let record = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_path(root.join(&folder).join("RECORD"));
        let rows = record.with_context(|| format!("{name} has no list of its files"))?.into_records();
        download.packages.push(Downloaded {
            direct: direct.contains(&name),
            name,
            version,
            ..Downloaded::default()
        });
        for row in rows {
            let path = row?.get(0).unwrap_or_default().replace('\\', "/");
            if is_for_scripts(&path, &folder) {
                download.read(root, &path)?;
            }
        }
        download.packages.last_mut().map(|package| describe(package, &folder)).transpose()?;
    }
    Ok(download)
}

/// Finds its modules, and gives it a list of its files that is the same whichever installer ran.
fn describe(package: &mut Downloaded, info_folder: &str) -> anyhow::Result<()> {
    let modules =
        package.files.keys().filter_map(|path| Some(module_of(path)?.split('.').next()?.to_owned()));
    package.modules = modules.collect::<BTreeSet<_>>().into_iter().collect();
    package.native.sort();
    let mut record = csv::Writer::from_writer(Vec::new());
    // The prelude looks here to say that a missing module is machine code.
    let native_modules = package.native.iter().filter(|path| module_of(path).is_some());
    for path in package.files.keys().chain(native_modules) {
        record.write_record([path, "", ""])?;
    }
    package.files.insert(format!("{info_folder}/RECORD"), record.into_inner()?);
    Ok(())
}

fn is_for_scripts(path: &str, info_folder: &str) -> bool {
    let is_inside =
        !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let (first, rest) = path.split_once('/').unwrap_or(("", path));
    let is_installers = first == info_folder && INSTALLER_FILES.contains(&rest);
    is_inside && !is_installers && !OUTER_FOLDERS.contains(&first) && !path.ends_with(".pyc")
}

/// The dotted name by which a file of source or of machine code is imported.
pub(super) fn module_of(path: &str) -> Option<String> {
    let (stem, extension) = path.split_once('.')?;
    let is_module = extension == "py" || (extension.ends_with("so") && !extension.contains('/'));
    let is_name = stem.chars().all(|c| c.is_alphanumeric() || "_/".contains(c));
    (is_module && is_name).then(|| stem.trim_end_matches("/__init__").replace('/', "."))
}
