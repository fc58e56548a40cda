//! Copying the embedded store into a shared one.

use std::io;

use anyhow::{Context, ensure};

use super::Executor;
use crate::files::KeptFiles;
use crate::session::project_suffix;
use crate::store::{Area, Collection, Names, Put, Store, mask_key};

const OF_USERS: [Area; 6] =
    [Area::Sessions, Area::Resume, Area::Skills, Area::Logins, Area::Challenges, Area::Comparisons];
/// A timer comes last, since a replica acts on it at once.
const OF_THE_SERVER: [Area; 6] =
    [Area::Runs, Area::RunIndex, Area::Background, Area::Approvals, Area::Signals, Area::Timers];

impl Executor {
    /// Copies what `serve --http` has kept in the home into the config's `store`, where nothing is replaced.
    /// Gives how many items of each kind were new there. Background runs are moved, so that none is made twice. Blocks.
    pub fn import_embedded_store(&self) -> anyhow::Result<Vec<(&'static str, usize)>> {
        let (process, to) = (&self.0.process, &self.0.store);
        ensure!(to.is_shared(), "the config has no `wasmExec.store` to copy into");
        let from = Store::embedded(Some(self.home().context("there is no home folder to copy from")?), false);
        let (server, mut counts) = (from.of(&super::builder::server_id(&self.0.config, None)), Vec::new());

        if let Some(key) = from.collection(Area::Keys).get(mask_key::NAME)? {
            let keys = to.collection(Area::Keys);
            counts.push((Area::Keys.name(), usize::from(keys.put(mask_key::NAME, &key, Put::New)?)));
            let is_same = keys.get(mask_key::NAME)? == Some(key);
            ensure!(
                is_same,
                "the store has a masking key of its own already; import into a database that no replica has used"
            );
        }
        let suffix = project_suffix(&process.project);
        for area in OF_USERS {
            // A shared store has one project, which is this one.
            let suffix = if area == Area::Sessions { &*suffix } else { "" };
            let of_owner = |owner: &String| {
                copy(&from.of(owner).collection(area), &to.of(owner).collection(area), suffix)
            };
            counts.push((area.name(), from.owners(area)?.iter().map(of_owner).sum::<io::Result<usize>>()?));
        }
        let files =
            |owner: &String| KeptFiles::new(&from.of(owner)).copy_into(&KeptFiles::new(&to.of(owner)));
        counts.push((
            Area::Files.name(),
            from.owners(Area::Files)?.iter().map(files).sum::<io::Result<usize>>()?,
        ));
        counts.push(("saved skills", self.skills().import_saved()?));

        let journals = server.collection(Area::Background);
        for journal in journals.list(Names::default())? {
            let is_free = !matches!(journals.claim(&journal.name, false)?, crate::store::Claim::Busy);
            ensure!(is_free, "a background run is under way; stop the server first");
        }
        for area in OF_THE_SERVER {
            counts.push((area.name(), copy(&server.collection(area), &to.collection(area), "")?));
        }
        let timers = server.collection(Area::Timers);
        timers.delete_all(&timers.list(Names::default())?)?;
        Ok(counts)
    }
}

fn copy(from: &Collection, to: &Collection, suffix: &str) -> io::Result<usize> {
    let mut copied = 0;
    for item in from
        .list(Names { suffix, ..Names::default() })?
        .into_iter()
        .filter(|item| !item.name.ends_with(".lock"))
    {
        if let Some(bytes) = from.get(&item.name)? {
            copied += usize::from(to.put(&item.name[..item.name.len() - suffix.len()], &bytes, Put::New)?);
        }
    }
    Ok(copied)
}
