//! What every back end must do. PostgreSQL is the one that `WASM_EXEC_TEST_POSTGRES` names.

use std::io::Write;

use super::*;
use crate::store::{Bounds, Collection, Database, Home, Store, owner_id};
use crate::util::disk;

fn database() -> Option<Database> {
    let url = std::env::var("WASM_EXEC_TEST_POSTGRES").ok().filter(|_| cfg!(feature = "postgres"));
    if url.is_none() {
        assert!(std::env::var_os("CI").is_none(), "`WASM_EXEC_TEST_POSTGRES` is not set");
        // The harness would capture `eprintln!`.
        writeln!(
            std::io::stderr(),
            "SKIPPED the store's tests on PostgreSQL: set `WASM_EXEC_TEST_POSTGRES` to its address"
        )
        .unwrap();
    }
    Some(Database { url: url?.into(), key: Some("k".repeat(32).into()) })
}

fn on_each_back_end(test: impl Fn(&Store, Collection)) {
    let folder = tempfile::tempdir().unwrap();
    let embedded = [None, Some(Home::under(folder.path()))].map(|home| Store::embedded(home.as_ref(), false));
    for store in
        embedded.into_iter().chain(database().map(|database| Store::shared(&database, None).unwrap()))
    {
        let store = store.of(&owner_id(disk::random_bytes::<8>()));
        test(&store, store.collection(Area::Resume));
    }
}

fn held(collection: &Collection, name: &str) -> Box<dyn Log> {
    match collection.claim(name, true).unwrap() {
        Claim::Held(log) => log,
        _ => panic!("`{name}` is not free"),
    }
}

fn names(collection: &Collection, names: Names) -> String {
    collection.list(names).unwrap().iter().map(|item| item.name.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn items_are_put_listed_and_deleted_for_their_owner_alone() {
    on_each_back_end(|store, items| {
        assert!(
            items.put_all(&[("b-x", b"1"), ("a-x", b"22"), ("b-y", b""), ("c-x", b"4")], Put::New).unwrap()
        );
        assert!(
            !items.put("a-x", b"no", Put::New).unwrap() && items.put("b-x", b"new", Put::Replace).unwrap()
        );
        assert_eq!(
            ["a-x", "b-x", "b-y"].map(|name| items.get(name).unwrap().unwrap()),
            [&b"22"[..], b"new", b""]
        );
        assert_eq!(names(&items, Names { prefix: "b", ..Names::default() }), "b-x b-y");
        let page =
            Names { suffix: "x", before: Some("c"), descending: true, limit: Some(1), ..Names::default() };
        assert_eq!(names(&items, page), "b-x");
        assert!(store.owners(Area::Resume).unwrap().iter().any(|owner| owner == store.owner()));
        assert_eq!(store.of("other").collection(Area::Resume).get("a-x").unwrap(), None);
        assert!(items.delete("a-x").unwrap() && !items.delete("a-x").unwrap());
        assert!(items.put("../a", b"", Put::New).is_err() && items.get("../resume/b-x").unwrap().is_none());
    });
}

#[test]
fn a_log_has_one_owner_and_holds_what_was_written() {
    on_each_back_end(|_, logs| {
        assert!(matches!(logs.claim("log", false).unwrap(), Claim::Missing));
        logs.put("log", b"start", Put::New).unwrap();
        let (mut random, mut expected) = (fastrand::Rng::with_seed(22), b"start".to_vec());
        for _ in 0..8 {
            let mut log = held(&logs, "log");
            assert!(matches!(logs.claim("log", true).unwrap(), Claim::Busy));
            for _ in 0..5 {
                expected.truncate(if random.u8(..4) == 0 {
                    random.usize(..=expected.len())
                } else {
                    expected.len()
                });
                let more: Vec<u8> = (0..random.usize(..20)).map(|_| random.u8(1..)).collect();
                log.write_at(expected.len() as u64, &more, random.bool()).unwrap();
                expected.extend(more);
                let from = random.usize(..=expected.len());
                assert_eq!(log.read_from(from as u64).unwrap(), expected[from..]);
            }
            assert_eq!(logs.get("log").unwrap().unwrap(), expected);
        }
    });
}

#[test]
fn pruning_spares_what_is_claimed() {
    on_each_back_end(|_, items| {
        let _claimed = held(&items, "claimed");
        items.put("free", b"x", Put::Cache).unwrap();
        items.prune(Bounds { count: 0, bytes: 0, age: Duration::ZERO }).unwrap();
        assert_eq!(names(&items, Names::default()), "claimed");
    });
}

#[test]
fn replicas_share_allowances_and_generations_but_no_other_key() {
    let Some(database) = database() else { return };
    let owner = owner_id(disk::random_bytes::<8>());
    let [one, other] = [(); 2].map(|()| Store::shared(&database, None).unwrap().of(&owner));
    let allowance = |name: &str, calls| Allowance {
        name: format!("{owner}{name}"),
        calls,
        period: Duration::from_hours(1),
    };
    let both = [allowance("a", 2), allowance("b", 3)];
    assert_eq!(
        [&one, &other, &one].map(|store| store.take_turn(&both).unwrap().is_none()),
        [true, true, false]
    );
    assert_eq!([&one, &other].map(|store| store.take_turn(&both[1..]).unwrap().is_none()), [true, false]);

    let write = |store: &Store, offset| {
        let mut log = held(&store.collection(Area::Sessions), "log");
        log.write_at(offset, b"ab", true).unwrap();
        log.generation()
    };
    let first = write(&one, 0);
    assert!(write(&other, 2) == first && write(&one, 2) != first);

    let stranger = Store::shared(&Database { key: Some("s".repeat(32).into()), ..database }, None).unwrap();
    assert!(stranger.check().unwrap_err().to_string().contains("another key"));
}
