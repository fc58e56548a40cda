//! Packages, from a registry of our own (`fixtures/packages/registry.py`) through the real installers.

mod dataframes;
pub mod published;
mod scene;

use serde_json::{Value, json};

use self::scene::Scene;
use crate::support::{Project, assert_has, repo};

const GREET_PY: &str = "import greet, helper\nprint(greet.hello('Ann'), helper.VERSION)";
const GREET_JS: &str = "import { hello, version } from 'greet'; console.log(hello('Ann'), version)";
const BOTH: [(&str, &str, &str); 2] = [("--python", "python", GREET_PY), ("--npm", "js", GREET_JS)];

#[test]
fn an_added_package_is_imported_with_no_installer_and_no_registry() {
    for mut scene in Scene::for_each_installer() {
        let config = "{\n  // mine\n  \"mcpServers\": {}\n}\n";
        scene.write("home/config.json", config);
        for (flag, ..) in BOTH {
            assert_has(&scene.packages(&["add", flag, "greet"]).exits(0).stdout, "greet 1.0.0");
        }
        assert_has(&scene.read("home/config.json"), "// mine");
        scene.go_offline();
        for (_, language, code) in BOTH {
            assert_eq!(scene.stdout(language, code), "Hello, Ann! 1.0.0\n");
        }
        assert_eq!(scene.packages(&["list"]).exits(0).stdout, "python greet 1.0.0\nnpm    greet 1.0.0\n");
        let tools = scene.serve(&[]).request("tools/list", json!({}));
        assert_has(
            tools["result"]["tools"][0]["description"].as_str().unwrap(),
            "yaml; Python: greet; JS: greet.",
        );

        scene.packages(&["remove", "greet"]).exits(0);
        assert_has(&scene.error("python", GREET_PY), "`wasm-exec packages add --python greet`");
        assert_has(&scene.packages(&["remove", "greet"]).exits(125).stderr, "lists no package `greet`");
    }
}

#[test]
fn packages_that_are_added_at_once_are_all_kept() {
    let Some(scene) = Scene::new() else { return };
    std::thread::scope(|threads| {
        for (flag, name) in [("--python", "greet"), ("--python", "speedy"), ("--npm", "greet")] {
            let scene = &scene;
            threads.spawn(move || scene.packages(&["add", flag, name]).exits(0));
        }
    });
    assert_eq!(scene.packages(&["list"]).exits(0).stdout.matches(" 1.0.0\n").count(), 3);
}

#[test]
fn a_missing_import_names_what_there_is_and_the_command() {
    let Some(scene) = Scene::new() else { return };
    for (flag, language, code) in
        [("--python", "python", "import tabulate"), ("--npm", "js", "require('tabulate/x')")]
    {
        scene.packages(&["add", flag, "helper"]).exits(0);
        let error = scene.error(language, code);
        assert_has(&error, "The packages here are: helper, yaml.");
        assert_has(&error, &format!("`wasm-exec packages add {flag} tabulate`"));
    }
}

#[test]
fn a_package_that_cannot_work_is_refused_and_nothing_changes() {
    for scene in Scene::for_each_installer() {
        scene.packages(&["add", "--python", "speedy"]).exits(0);
        assert_eq!(scene.stdout("python", "import speedy; print(speedy.HOW)"), "pure\n");
        let state = || {
            let installed = std::fs::read_dir(scene.path("home/data/packages")).unwrap().count();
            (scene.read("home/config.json"), scene.read("home/config.packages.lock"), installed)
        };
        let before = state();
        for (flag, spec, reason) in [
            ("--python", "native-core", "the machine code in native-core"),
            ("--python", "hollow", "hollow.tree"),
            ("--python", "source-only", "must have a wheel"),
            ("--python", "sneaky", "must have a wheel"),
            ("--python", "no-such-thing", "no-such-thing"),
            ("--python", "pandas==1.0", "one version only"),
            ("--python", "./local", "no path or URL"),
            ("--npm", "addon", "the machine code in"),
            ("--npm", "sneaky", "npm failed"),
            ("--npm", "user/repository", "no path or URL"),
        ] {
            assert_has(&scene.packages(&["add", flag, "helper", spec]).exits(125).stderr, reason);
            assert_eq!(state(), before, "{spec}");
        }
        scene.packages(&["add", "--npm", "scripted"]).exits(0);
        assert!(!scene.path("ran").exists(), "a package's code ran on the host");
    }
}

#[test]
fn the_lock_restores_the_same_files_on_another_machine_or_none() {
    let mut scenes = Scene::for_each_installer();
    let (Some(second), Some(first)) = (scenes.pop(), scenes.pop()) else { return };
    for (flag, ..) in BOTH {
        first.packages(&["add", flag, "greet"]).exits(0);
    }
    let lock = first.read("home/config.packages.lock");
    assert!(!lock.contains("127.0.0.1"), "the lock names a registry");
    second.write("home/config.json", &first.read("home/config.json"));
    // As git checks it out on Windows, and as Notepad saves it.
    second.write("home/config.packages.lock", &format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    second.write("newer", "");
    let report = second.run("python", GREET_PY, &[]);
    assert_has(&report["notes"].to_string(), "the user must run `wasm-exec packages sync`");

    second.write("tampered", "");
    assert_has(&second.packages(&["sync"]).exits(125).stderr, "the files of greet 1.0.0 are not those");
    std::fs::remove_file(second.path("tampered")).unwrap();
    second.packages(&["sync"]).exits(0);
    for (flag, language, code) in BOTH {
        assert_eq!(second.stdout(language, code), "Hello, Ann! 1.0.0\n");
        // Adding one package moves no other, and adding it again does.
        second.packages(&["add", flag, "heavy"]).exits(0);
        assert_eq!(second.stdout(language, code), "Hello, Ann! 1.0.0\n");
        second.packages(&["add", flag, "helper"]).exits(0);
        assert_eq!(second.stdout(language, code), "Hello, Ann! 2.0.0\n");
    }
}

#[test]
fn sync_locks_what_was_written_by_hand() {
    let Some(scene) = Scene::new() else { return };
    scene.write("team/mcp.toml", "# ours\r\n[wasmExec.packages]\r\nnpm = [\"greet@1\"]\r\n");
    scene.packages(&["sync", "--config", "team/mcp.toml"]).exits(0);
    scene.packages(&["add", "--python", "Greet == 1.*", "--config", "team/mcp.toml"]).exits(0);
    assert_eq!(
        scene.read("team/mcp.toml"),
        "# ours\r\n[wasmExec.packages]\r\nnpm = [\"greet@1\"]\r\npython = [\"Greet == 1.*\"]\r\n"
    );
    for (_, language, code) in BOTH {
        assert_eq!(
            scene.run(language, code, &["--config", "team/mcp.toml"])["stdout"],
            "Hello, Ann! 1.0.0\n"
        );
    }
    scene.write("team/mcp.packages.lock", "<<<<<<< HEAD\n");
    assert_has(&scene.packages(&["sync", "--config", "team/mcp.toml"]).exits(125).stderr, "it is damaged");
}

#[test]
fn scripts_cannot_change_packages() {
    let Some(scene) = Scene::new() else { return };
    scene.packages(&["add", "--python", "greet"]).exits(0);
    let code = "
import os
path = '/packages/helper.py'
for change in (lambda: open(path, 'w'), lambda: open('/packages/new.py', 'w'), lambda: os.remove(path),
               lambda: os.rename(path, '/tmp/a'), lambda: os.mkdir('/packages/a'), lambda: os.chmod(path, 0o777)):
    try: change()
    except OSError as error: print(error.strerror)";
    assert_eq!(scene.stdout("python", code), "Read-only file system\n".repeat(6));
    let clash = scene.cli(&["run", "--dir", ".:/packages:rw", "-e", "1"]).exits(125);
    assert_has(&clash.stderr, "`/packages` holds the scripts' packages");
}

#[test]
fn a_trace_replays_with_its_own_packages_or_says_that_it_cannot() {
    let Some(scene) = Scene::new() else { return };
    for (flag, language, code) in BOTH {
        std::fs::remove_file(scene.path("newer")).ok();
        scene.packages(&["add", flag, "greet"]).exits(0);
        scene.run(language, code, &["--record", "trace.jsonl"]);
        let recorded = scene.json_lines("trace.jsonl")[0]["packages"].clone();
        assert_eq!(recorded["versions"], json!(["greet 1.0.0", "helper 1.0.0"]));

        scene.write("newer", "");
        scene.packages(&["add", flag, "helper"]).exits(0);
        assert_eq!(scene.cli(&["replay", "--json", "trace.jsonl"]).exits(0).json()["notes"], Value::Null);

        let digest = recorded["digest"].as_str().unwrap();
        std::fs::remove_file(scene.path(&format!("home/data/packages/{digest}.json"))).unwrap();
        let replay = scene.cli(&["replay", "trace.jsonl"]).exits(1);
        assert_has(&replay.stderr, "other packages (only then: helper 1.0.0; only now: helper 2.0.0)");
    }
}

#[test]
fn imports_are_paid_for_once_and_each_run_still_starts_fresh() {
    let Some(scene) = Scene::new() else { return };
    let fuel = |report: &Value| report["usage"]["fuel"].as_u64().unwrap();
    for (flag, language, code, late) in [
        (
            "--python",
            "python",
            "import heavy\nheavy.seen.append(1)\nprint(heavy.seen)",
            "__import__('heavy')",
        ),
        (
            "--npm",
            "js",
            "import h from 'heavy'; h.seen.push(1); console.log(`[${h.seen}]`)",
            "await import('hea' + 'vy')",
        ),
    ] {
        let plain = |scene: &Scene| fuel(&scene.run(language, "1 + 1", &["--deterministic"]));
        let without_packages = plain(&scene);
        scene.packages(&["add", flag, "heavy"]).exits(0);
        assert_eq!(plain(&scene), without_packages);

        let first = scene.run(language, code, &["--deterministic", "--record", "trace.jsonl"]);
        assert!(fuel(&first) * 20 < fuel(&scene.run(language, late, &[])));
        let second = scene.run(language, code, &["--deterministic"]);
        assert_eq!((&second["stdout"], fuel(&second)), (&json!("[1]\n"), fuel(&first)));

        // With a cache that is empty, and that cannot be written either.
        std::fs::rename(scene.path("home/cache"), scene.path("cache")).unwrap();
        scene.write("home/cache", "");
        scene.cli(&["replay", "trace.jsonl"]).exits(0);
        std::fs::remove_file(scene.path("home/cache")).unwrap();
        std::fs::rename(scene.path("cache"), scene.path("home/cache")).unwrap();
    }
}

#[test]
fn an_import_that_looks_at_the_world_does_so_in_each_run() {
    let Some(scene) = Scene::new() else { return };
    for (flag, language, [dated, chancy, noisy]) in [
        ("--python", "python", ["import dated\ndated.YEAR", "import chancy\nchancy.PICK", "import noisy"]),
        (
            "--npm",
            "js",
            ["import {year} from 'dated'; year", "import {pick} from 'chancy'; pick", "import 'noisy'"],
        ),
    ] {
        scene.packages(&["add", flag, "heavy", "dated", "chancy", "noisy"]).exits(0);
        assert_eq!(scene.run(language, dated, &["--now", "2031-06-01T00:00:00Z"])["value"], 2031);
        let pick = |seed| scene.run(language, chancy, &["--seed", seed])["value"].as_f64().unwrap();
        assert_ne!(pick("1"), pick("2"));
        assert_eq!(scene.stdout(language, noisy), "imported\n");
    }
    scene.packages(&["add", "--python", "nosy"]).exits(0);
    assert_eq!(scene.run("python", "import nosy\nnosy.FOUND", &["--dir", ".:/data"])["value"], true);
    // The imports before it still start from their snapshot.
    let fuel = |code| scene.run("python", code, &[])["usage"]["fuel"].as_u64().unwrap();
    assert!(fuel("import heavy, noisy") * 10 < fuel("import noisy"));
}

#[test]
fn npm_packages_load_by_nodes_rules() {
    let Some(scene) = Scene::new() else { return };
    let names = ["@scope/dual", "modern", "old-style", "outer", "plain", "restless", "shared", "yaml"];
    scene.packages(&[&["add", "--npm"], &names[..]].concat()).exits(0);
    published::run_programs(&scene, &repo("fixtures/packages/npm-rules"));

    let input = scene.run("js", "import input from 'restless/input.js'; input", &["--input", "5"]);
    assert_eq!(input["value"], 5);
    let granted = scene.run("js", "import found from 'restless/file.js'; found", &["--dir", ".:/data"]);
    assert_eq!(granted["value"], true);
}

#[test]
fn a_session_with_packages_is_restored_and_is_not_carried_over_to_others() {
    let Some(scene) = Scene::new() else { return };
    scene.packages(&["add", "--python", "heavy", "greet"]).exits(0);
    let execute = |code| {
        scene.serve(&[]).call("execute_code", json!({"language": "python", "session": "s", "code": code}))
    };
    execute("import heavy\nheavy.seen.append(7)").ok();
    assert_eq!(execute("import greet\ngreet.hello(heavy.seen)").ok(), "Hello, [7]!");
    scene.packages(&["remove", "greet"]).exits(0);
    assert_has(&execute("heavy.seen").error(), "was made with other packages");
}

/// The fixture is version 1 of the lock and of installed packages. Never regenerate it.
#[test]
fn packages_that_were_installed_earlier_still_open() {
    let project = Project::empty();
    for entry in walkdir::WalkDir::new(repo("fixtures/packages/home-v1")) {
        let entry = entry.unwrap();
        let copy =
            project.path("home").join(entry.path().strip_prefix(repo("fixtures/packages/home-v1")).unwrap());
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy).unwrap();
        } else {
            std::fs::copy(entry.path(), copy).unwrap();
        }
    }
    for (_, language, code) in BOTH {
        assert_eq!(project.run(language, code, &[])["stdout"], "Hello, Ann! 1.0.0\n");
    }
}
