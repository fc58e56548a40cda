//! Copying the embedded store into a shared one.

use std::io;

use anyhow::{Context, bail, ensure};

use super::Executor;
use crate::files::KeptFiles;
use crate::session::project_suffix;
use crate::store::{Area, Claim, Collection, Listed, Names, Put, Store, mask_key, owner_id};

const OF_USERS: [Area; 7] = [
    Area::Sessions,
    Area::Resume,
    Area::BackgroundOutputs,
    Area::Skills,
    Area::Logins,
    Area::Challenges,
    Area::Comparisons,
];

/// How many items of each kind were new.
type Counts = Vec<(&'static str, usize)>;

impl Executor {
    /// Copies what `serve --http` has kept in the home into the config's `store`, where nothing is replaced.
    /// Gives how many items of each kind were new there. Background runs are moved, so that none is made twice. Blocks.
    pub fn import_embedded_store(&self) -> anyhow::Result<Vec<(&'static str, usize)>> {
        let to = &self.0.store;
        ensure!(to.is_shared(), "the config has no `wasmExec.store` to copy into");
        let home = self.home().context("there is no home folder to copy from")?;
        let from = Store::embedded(Some(home), false);
        let server = super::builder::server_id(&self.0.config, None);
        let mut counts = Vec::new();
        // A second copy would bring back what has been deleted since, such as a login.
        let (done, mark) = (
            to.collection(Area::Keys),
            format!("imported-{}", owner_id(home.data.as_os_str().as_encoded_bytes())),
        );
        if done.get(&mark)?.is_none() {
            counts.extend(self.import_what_users_have(&from)?);
            done.put(&mark, b"", Put::Replace)?;
        }
        let servers = [from.owners(Area::Runs)?, from.owners(Area::Background)?].concat();
        ensure!(
            servers.contains(&server) || servers.iter().all(String::is_empty),
            "the history and the background runs were not copied, since the home has them only for a server with another \
             config file or other flags; import again with its own, and `store` added to that file. All else is copied"
        );
        let mark = format!("{mark}-{server}");
        if done.get(&mark)?.is_none() {
            counts.extend(import_runs(&from.of(&server), to)?);
            done.put(&mark, b"", Put::Replace)?;
        }
        ensure!(!counts.is_empty(), "this home has been imported into that database already");
        Ok(counts)
    }

    fn import_what_users_have(&self, from: &Store) -> anyhow::Result<Counts> {
        let (to, mut counts) = (&self.0.store, Vec::new());
        if let Some(key) = from.collection(Area::Keys).get(mask_key::NAME)? {
            let keys = to.collection(Area::Keys);
            counts.push((Area::Keys.name(), usize::from(keys.put(mask_key::NAME, &key, Put::New)?)));
            let is_same = keys.get(mask_key::NAME)? == Some(key);
            ensure!(
                is_same,
                "the store has a masking key of its own already; import into a database that no replica has used"
            );
        }
        let suffix = project_suffix(&self.0.process.project);
        for area in OF_USERS {
            // A shared store has one project, which is this one.
            let suffix = if area == Area::Sessions { &*suffix } else { "" };
            let of_owner = |owner: &String| {
                copy(&from.of(owner).collection(area), &to.of(owner).collection(area), suffix)
            };
            counts.push((area.name(), from.owners(area)?.iter().map(of_owner).sum::<io::Result<usize>>()?));
        }
        for area in KeptFiles::AREAS {
            let files = |owner: &String| {
                KeptFiles::new(&from.of(owner), area).copy_into(&KeptFiles::new(&to.of(owner), area))
            };
            counts.push((area.name(), from.owners(area)?.iter().map(files).sum::<io::Result<usize>>()?));
        }
        counts.push(("saved skills", self.skills().import_saved()?));
        Ok(counts)
    }
}

fn import_runs(from: &Store, to: &Store) -> anyhow::Result<Counts> {
    let copy_area = |area: Area| Ok((area.name(), copy(&from.collection(area), &to.collection(area), "")?));
    let beside_the_journals = [Area::Runs, Area::RunIndex, Area::Approvals, Area::Signals];
    let mut counts = beside_the_journals.into_iter().map(copy_area).collect::<io::Result<Counts>>()?;
    let (journals, mut moved) = (from.collection(Area::Background), 0);
    for Listed { name, .. } in journals.list(Names::default())? {
        match journals.claim(&name, false)? {
            Claim::Held(mut journal) => {
                // No replica has a timer for it yet, so a copy from an import that was cut short is only older.
                to.collection(Area::Background).put(&name, &journal.read_from(0)?, Put::Replace)?;
                journal.delete()?;
                moved += 1;
            }
            Claim::Busy => bail!("a background run is under way; stop the server, and import again"),
            Claim::Missing => {}
        }
    }
    // A timer comes last, since a replica acts on it at once.
    counts.extend([(Area::Background.name(), moved), copy_area(Area::Timers)?]);
    for left in [Area::Timers, Area::Approvals, Area::Signals].map(|area| from.collection(area)) {
        left.delete_all(&left.list(Names::default())?)?;
    }
    Ok(counts)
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
