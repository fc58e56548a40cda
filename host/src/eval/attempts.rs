//! Finding what is to be graded against each case.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use wasm_exec::{Language, Trace};

use super::case::{CaseFile, files_under, is_wanted};

/// One thing to judge.
pub(crate) struct Job {
    pub name: String,
    pub case: CaseFile,
    pub(super) subject: Subject,
}

pub(super) enum Subject {
    OwnScript,
    Script(PathBuf),
    /// A trace, or a folder with one for each run that an agent made.
    Recorded(PathBuf),
    /// An agent's folder with no trace in it.
    Nothing,
    /// The case has no attempt.
    Absent,
}

impl Job {
    pub fn of_case(case: CaseFile) -> Self {
        Self { name: case.name.clone(), case, subject: Subject::OwnScript }
    }
}

/// What is in `folder/CASE/`. Anything that would be passed over is an error, since it would change a pass rate.
pub(crate) fn find_attempts(folder: &Path, cases: &[CaseFile]) -> anyhow::Result<Vec<Job>> {
    let cases: HashMap<&str, &CaseFile> = cases.iter().map(|case| (&*case.name, case)).collect();
    let mut jobs = BTreeMap::new();
    for (relative, path) in files_under(folder)? {
        let (is_script, parent) = (Language::of_file(&path).is_some(), parent_of(&relative));
        let (name, case, subject) = match (cases.get(parent), cases.get(parent_of(parent))) {
            (Some(case), _) if is_script => (&*relative, case, Subject::Script(path)),
            (Some(case), _) if is_trace(&path) => (&*relative, case, Subject::Recorded(path)),
            (_, Some(case)) if is_trace(&path) => (parent, case, Subject::Recorded(folder.join(parent))),
            (Some(_), _) if !is_a_note(&relative) => {
                bail!(
                    "`{}` is no attempt; a script ends in `.ts`, `.js` or `.py`, and a trace in `.jsonl`",
                    path.display()
                )
            }
            _ if is_script || is_trace(&path) => {
                bail!("there is no case `{parent}` for `{}`", path.display())
            }
            _ => continue,
        };
        jobs.insert(name.to_owned(), Job { name: name.to_owned(), case: CaseFile::clone(case), subject });
    }
    for case in cases.values() {
        for entry in folder.join(&case.name).read_dir().into_iter().flatten().flatten() {
            let name = format!("{}/{}", case.name, entry.file_name().display());
            let is_for_cases =
                || cases.keys().any(|other| format!("{other}/").starts_with(&format!("{name}/")));
            if entry.path().is_dir()
                && is_wanted(&entry.file_name())
                && !jobs.contains_key(&name)
                && !is_for_cases()
            {
                if let Some((_, path)) = files_under(&entry.path())?.iter().find(|(file, _)| !is_a_note(file))
                {
                    bail!("`{}` is no attempt; a folder in a case's holds an agent's traces", path.display());
                }
                jobs.insert(
                    name.clone(),
                    Job { name, case: CaseFile::clone(case), subject: Subject::Nothing },
                );
            }
        }
    }
    ensure!(
        !jobs.is_empty(),
        "`{}` holds no attempt; put each case's scripts into a folder of its name",
        folder.display()
    );
    let attempted: HashSet<&str> = jobs.values().map(|job| &*job.case.name).collect();
    let absent = cases.values().filter(|case| !attempted.contains(&*case.name));
    let absent: Vec<Job> =
        absent.map(|&case| Job { subject: Subject::Absent, ..Job::of_case(case.clone()) }).collect();
    Ok(jobs.into_values().chain(absent).collect())
}

/// One trace, or those of a folder in the order of their names, which is that of their runs.
pub(super) fn read_traces(path: &Path) -> anyhow::Result<Vec<Trace>> {
    if !path.is_dir() {
        return Ok(vec![Trace::read_alone(path)?]);
    }
    let files = files_under(path)?.into_iter().map(|(_, file)| file).filter(|file| is_trace(file));
    let traces = files.map(Trace::read_alone).collect::<Result<Vec<_>, _>>()?;
    Some(traces)
        .filter(|traces| !traces.is_empty())
        .with_context(|| format!("`{}` holds no trace", path.display()))
}

fn parent_of(relative: &str) -> &str {
    relative.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_a_note(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".md")
}

fn is_trace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
}
