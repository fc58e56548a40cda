//! Imports each new package in the sandbox, so that one that cannot work is refused at once.

use anyhow::{bail, ensure};
use serde_json::json;

use super::download::{Download, Downloaded};
use super::python::module_of;
use crate::executor::{Executor, Request};
use crate::packages::spec::normalise_python;
use crate::report::RunError;
use crate::script::{Language, Registry};
use crate::store::packages::Locked;

/// Of a package's inner modules, when it has machine code that they may need.
const MAX_SAMPLED: usize = 30;

const COUNT_FAILURES: &str = r#"
import importlib
failures = []
for name in mcp.input:
    try:
        importlib.import_module(name)
    except ImportError as error:
        failures.append(f"{name}: {error}")
    except BaseException:
        pass
failures
"#;

pub(super) async fn works(
    executor: &Executor,
    registry: Registry,
    download: &Download,
    before: Option<&Locked>,
) -> anyhow::Result<()> {
    executor.prepare(registry.language()).await?;
    let was_checked = |package: &Downloaded| {
        let mut earlier = before.into_iter().flat_map(|locked| &locked.packages);
        earlier.any(|old| old.direct && old.name == package.name && old.version == package.version)
    };
    for package in download.packages.iter().filter(|package| package.direct && !was_checked(package)) {
        let checked = match registry {
            Registry::Python => python(executor, package).await,
            Registry::Npm => javascript(executor, package).await,
        };
        if let Err(problem) = checked {
            bail!(
                "{} {} cannot run in the sandbox: {problem:#}{}",
                package.name,
                package.version,
                native_hint(download)
            );
        }
    }
    Ok(())
}

/// These are ordinary imports, and so also save the memory that most scripts will start from.
async fn run(executor: &Executor, language: Language, code: String) -> Result<(), RunError> {
    executor.run(Request::new(language, code)).await.error.map_or(Ok(()), Err)
}

async fn javascript(executor: &Executor, package: &Downloaded) -> anyhow::Result<()> {
    let manifest = package.files.get(&format!("node_modules/{}/package.json", package.name));
    let manifest: serde_json::Value =
        manifest.and_then(|text| serde_json::from_slice(text).ok()).unwrap_or_default();
    let is_subpath = |key: &String| key.starts_with("./");
    if manifest["exports"].as_object().is_some_and(|exports| exports.keys().all(is_subpath)) {
        return Ok(());
    }
    let code = format!("import * as all from {};", json!(package.name));
    run(executor, Language::JavaScript, code).await.map_err(first_line)
}

async fn python(executor: &Executor, package: &Downloaded) -> anyhow::Result<()> {
    let is_public =
        |module: &String| !module.split('.').any(|name| name.starts_with('_') || name.starts_with("test"));
    let public: Vec<_> = package.modules.iter().filter(|module| is_public(module)).collect();
    ensure!(!public.is_empty() || package.native.is_empty(), "it is all machine code");
    let namesake = public.iter().find(|module| normalise_python(module) == package.name);
    for module in namesake.map_or(public.clone(), |module| vec![module]) {
        run(executor, Language::Python, format!("import {module}")).await.map_err(first_line)?;
    }
    if package.native.is_empty() {
        return Ok(());
    }
    // A speed-up is missed by a module or two. A package's core is missed by most.
    let inner: Vec<_> = package
        .files
        .keys()
        .chain(&package.native)
        .filter_map(|path| module_of(path))
        .filter(is_public)
        .collect();
    let sample: Vec<_> = inner.iter().step_by(inner.len().div_ceil(MAX_SAMPLED).max(1)).collect();
    let report = executor.run(Request::new(Language::Python, COUNT_FAILURES).input(json!(sample))).await;
    report.error.map_or(Ok(()), Err).map_err(first_line)?;
    let failures = report.value.as_array().map_or(&[][..], Vec::as_slice);
    if let Some(first) = failures.first().and_then(|failure| failure.as_str()?.lines().next())
        && failures.len() * 3 > sample.len()
    {
        bail!("{} of {} of its modules cannot be imported, such as {first}", failures.len(), sample.len());
    }
    Ok(())
}

/// The rest advises a model to ask for the very command that is running.
fn first_line(error: RunError) -> anyhow::Error {
    let line = error.message.lines().next().unwrap_or_default();
    anyhow::anyhow!("{}", line.split(" The packages here").next().unwrap_or(line).trim_end_matches(':'))
}

fn native_hint(download: &Download) -> String {
    let native = download.packages.iter().filter(|package| !package.native.is_empty());
    let names: Vec<_> = native.map(|package| package.name.as_str()).collect();
    if names.is_empty() {
        return String::new();
    }
    format!(
        "\nhint: the machine code in {} cannot be loaded; look for a package that needs none",
        names.join(", ")
    )
}
