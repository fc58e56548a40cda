//! Has npm resolve and unpack packages, with their scripts turned off.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::download::{Download, Downloaded, Job, installer};
use crate::store::packages::Locked;

const FLAGS: [&str; 10] = [
    "--ignore-scripts",
    // npm builds a dependency from a repository even so, and cannot without git.
    "--git=packages-from-git-are-refused",
    // They are mostly machine code for one platform.
    "--omit=optional",
    "--omit-lockfile-registry-resolved",
    "--lockfile-version=3",
    "--install-strategy=hoisted",
    "--no-bin-links",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
];

pub(super) async fn resolve(
    job: &Job<'_>,
    before: Option<&Locked>,
    upgraded: &[String],
) -> anyhow::Result<Download> {
    let mut tree = before.and_then(|locked| locked.tree.as_object().cloned()).unwrap_or_default();
    tree.retain(|path, _| !upgraded.iter().any(|name| *path == format!("node_modules/{name}")));
    lay_out(job, &tree.into())?;
    npm(job, &["install", "--package-lock-only", "--package-lock"]).await?;
    let mut lock: Value = serde_json::from_slice(&std::fs::read(job.path("package-lock.json"))?)?;
    restore(job, &lock["packages"].take()).await
}

pub(super) async fn restore(job: &Job<'_>, tree: &Value) -> anyhow::Result<Download> {
    lay_out(job, tree)?;
    npm(job, &["ci"]).await?;
    let (root, mut download) = (job.path(""), Download::default());
    download.tree = tree.clone();
    for (folder, entry) in tree.as_object().into_iter().flatten() {
        let Some((_, name)) = folder.rsplit_once("node_modules/") else { continue };
        if !root.join(folder).is_dir() {
            continue;
        }
        let is_top = *folder == format!("node_modules/{name}");
        download.packages.push(Downloaded {
            name: name.to_owned(),
            version: entry["version"].as_str().unwrap_or_default().to_owned(),
            direct: is_top && job.names.iter().any(|wanted| wanted == name),
            modules: if is_top { vec![name.to_owned()] } else { Vec::new() },
            ..Downloaded::default()
        });
        let walk = walkdir::WalkDir::new(root.join(folder)).min_depth(1).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() > 1 || entry.file_name() != "node_modules") {
            let path = entry?.path().strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
            download.read(&root, &path)?;
        }
    }
    Ok(download)
}

fn lay_out(job: &Job<'_>, tree: &Value) -> anyhow::Result<()> {
    for (folder, entry) in tree.as_object().into_iter().flatten() {
        let source = entry["resolved"].as_str().unwrap_or("https:");
        let is_inside = folder.is_empty() || (folder.starts_with("node_modules/") && !folder.contains(".."));
        if !is_inside || entry["link"] == true || !source.starts_with("http") {
            bail!("`{folder}` comes from a repository or a folder, which npm would have to build");
        }
    }
    let range = |(spec, name): (&String, &String)| match spec.trim()[name.len()..].trim_start_matches('@') {
        "" => (name.clone(), json!("*")),
        range => (name.clone(), json!(range)),
    };
    let dependencies: Value =
        job.specs.iter().zip(&job.names).map(range).collect::<serde_json::Map<_, _>>().into();
    let manifest = json!({"name": "scripts", "private": true, "dependencies": dependencies});
    std::fs::write(job.path("package.json"), manifest.to_string())?;
    let lock = json!({"name": "scripts", "lockfileVersion": 3, "packages": tree});
    std::fs::write(job.path("package-lock.json"), lock.to_string())?;
    let settings = job.config_folder.join(".npmrc");
    if settings.is_file() {
        std::fs::copy(settings, job.path(".npmrc")).context("cannot read the `.npmrc` beside the config")?;
    }
    Ok(())
}

async fn npm(job: &Job<'_>, arguments: &[&str]) -> anyhow::Result<()> {
    let mut command = installer("npm");
    command.current_dir(job.path("")).args(arguments).args(FLAGS);
    ensure!(
        job.run("npm", &mut command).await?,
        "npm downloads these packages, and it is not on the PATH; install Node.js"
    );
    Ok(())
}
