//! `wasm-exec skills`.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde_json::json;
use wasm_exec::{Executor, Skill, Skills};

use super::options::ConfigArgs;
use super::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    config: ConfigArgs,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the skills (the default)
    List,
    /// Print a skill's source
    Show {
        /// Its name, or its file's name
        name: String,
    },
    /// Delete a skill's file
    #[command(alias = "rm")]
    Remove {
        /// Its name, or its file's name
        name: String,
    },
    /// Print the folder that holds the skills
    Path,
}

pub(crate) fn main(args: &Args) -> anyhow::Result<ExitCode> {
    let executor = Executor::new(args.config.load()?)?;
    let skills = executor.skills();
    let folder = skills.folder.as_ref().context("there is no folder for skills; set `wasmExec.skills`")?;
    match args.action.as_ref().unwrap_or(&Action::List) {
        Action::List if args.json => {
            let describe = |skill: &Skill| json!({"name": skill.name, "language": skill.language, "description": skill.description(), "path": skill.path});
            terminal::print_json(
                &json!({"skills": skills.list()?.iter().map(describe).collect::<Vec<_>>()}),
            )?;
        }
        Action::List => {
            let listed = skills.list()?;
            let width = listed.iter().map(|skill| skill.name.len()).max().unwrap_or(0);
            for skill in &listed {
                terminal::print(&format!(
                    "{:width$}  {}  {}\n",
                    skill.name,
                    skill.language.extension(),
                    skill.description()
                ));
            }
            if listed.is_empty() {
                terminal::complain("skills", &format!("there are none in `{}` yet", folder.display()));
            }
        }
        Action::Show { name } => terminal::print(&named(skills, name)?.source()?),
        Action::Remove { name } => {
            let skill = named(skills, name)?;
            skills.remove(&skill).with_context(|| format!("cannot remove `{}`", skill.path.display()))?;
        }
        Action::Path => terminal::print(&format!("{}\n", folder.display())),
    }
    Ok(ExitCode::SUCCESS)
}

fn named(skills: &Skills, name: &str) -> anyhow::Result<Skill> {
    let mut found = skills.list()?;
    found.retain(|skill| skill.name == name || skill.path.file_name().is_some_and(|file| file == name));
    ensure!(found.len() <= 1, "`{name}` exists in several languages; add the extension, as in `{name}.py`");
    found.pop().with_context(|| format!("there is no skill `{name}`; `wasm-exec skills` lists them"))
}
