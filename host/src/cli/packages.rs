//! `wasm-exec packages`.

use std::path::PathBuf;
use std::process::ExitCode;

use wasm_exec::setup::{ListedPackage, Packages, Registry};

use super::{progress, signals, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// The config that lists the packages [default: $WASM_EXEC_CONFIG, $MCP_CONFIG_PATH, or what `init` wrote]
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install packages, check that they work, and put them in the config
    #[command(group = clap::ArgGroup::new("registry").required(true))]
    Add {
        /// They are Python packages
        #[arg(long, group = "registry")]
        python: bool,
        /// They are npm packages
        #[arg(long, group = "registry")]
        npm: bool,
        /// Such as `openpyxl`, `openpyxl==3.1.5` or `lodash@4`
        #[arg(required = true, value_name = "SPEC")]
        specs: Vec<String>,
    },
    /// Take packages out of the config
    Remove {
        /// As `list` shows them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Show the config's packages
    List,
    /// Install exactly what the lock pins, and lock what the config has beyond that
    Sync,
}

pub(crate) async fn main(Args { command, config }: Args) -> anyhow::Result<ExitCode> {
    let mut packages = Packages::open(config.as_deref(), progress::bar())?;
    let changing = async {
        match &command {
            Command::Add { npm: true, specs, .. } => packages.add(Registry::Npm, specs).await,
            Command::Add { specs, .. } => packages.add(Registry::Python, specs).await,
            Command::Remove { names } => packages.remove(names).await,
            Command::Sync => packages.sync().await,
            Command::List => match &config {
                Some(path) if !packages.config_path().exists() => {
                    anyhow::bail!("there is no `{}`", path.display())
                }
                _ => Ok(()),
            },
        }
    };
    tokio::select! {
        changed = changing => changed?,
        code = signals::interrupted() => return Ok(code),
    }
    let listed = packages.list()?;
    for ListedPackage { registry, name, version, .. } in &listed {
        let version = version.as_deref().unwrap_or("(not installed; run `wasm-exec packages sync`)");
        terminal::print(&format!("{:<6} {name} {version}\n", registry.name()));
    }
    let path = packages.config_path().display();
    if listed.is_empty() {
        terminal::print(&format!("{path} lists no packages. Add one with `wasm-exec packages add`.\n"));
    }
    if matches!(command, Command::Add { .. } | Command::Remove { .. }) {
        terminal::print(&format!(
            "Saved in {path}. A server that is running gets them when it is started again.\n"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
