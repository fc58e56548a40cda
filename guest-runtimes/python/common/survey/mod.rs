//! Finds the calls to tools that would end a script if they failed, for the host to check first.
//!
//! Invariant: a doubt leaves a call out. It is listed only when its failure can be followed, by ways
//! that are known to let it through, all the way to the top of the script.

mod flow;
mod imports;
mod names;

use std::collections::{BTreeMap, BTreeSet};

use crate::ast;

use flow::{Flow, Route};
pub use imports::top_level_imports;
use names::{Names, Path};

pub struct Site<'a> {
    pub callee: Path<'a>,
    pub call: &'a ast::ExprCall,
}

pub struct Survey<'a> {
    /// In the order in which they are written.
    pub sites: Vec<Site<'a>>,
    /// The strings in comparisons. A script that tests for a tool names it in one.
    pub compared: BTreeSet<&'a str>,
}

pub fn survey(script: &[ast::Stmt]) -> Survey<'_> {
    let names = Names::of(script);
    if names.api_is_replaced() {
        return Survey { sites: Vec::new(), compared: BTreeSet::new() };
    }
    let flow = Flow::of(script, &names);
    let doubted = doubted_names(&flow);
    // What a script has learnt of the catalog may decide any branch that follows.
    let decided_from = if flow.reads_catalog { flow.first_branch } else { None };
    let mut sites = Vec::new();
    for (site, route) in flow.calls {
        let is_decided = decided_from
            .is_some_and(|branch| route.function.is_some() || site.call.range_start.to_usize() >= branch);
        if !is_decided && route.is_open && !route.names().any(|name| doubted.contains(name)) {
            sites.push(site);
        }
    }
    sites.sort_by_key(|site| site.call.range_start);
    Survey { sites, compared: flow.compared }
}

/// The functions and variables that are never used, or are used where a failure might be handled.
fn doubted_names<'a>(flow: &Flow<'a, '_>) -> BTreeSet<&'a str> {
    let mut dependents: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut pending = Vec::new();
    for (name, route) in &flow.uses {
        if route.is_open {
            route.names().for_each(|outer| dependents.entry(outer).or_default().push(*name));
        } else {
            pending.push(*name);
        }
    }
    let used: BTreeSet<&str> = flow.uses.iter().map(|(name, _)| *name).collect();
    let routes = flow.uses.iter().map(|(_, route)| route).chain(flow.calls.iter().map(|(_, route)| route));
    pending.extend(routes.flat_map(Route::names).filter(|name| !used.contains(name)));

    let mut doubted = BTreeSet::new();
    while let Some(name) = pending.pop() {
        doubted.insert(name);
        pending.extend(dependents.remove(name).unwrap_or_default());
    }
    doubted
}
