//! What the fuzz targets in `fuzz/` run. Each function takes any bytes, and panics only on a bug.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::discovery::{ArgumentChecker, Shape, signature, summary};
use crate::journal::Trace;
use crate::replay;
use crate::sandbox::{Budget, Sandbox, engine_identity};
use crate::script::Language;
use crate::script::{EngineKind, RuntimeSpec};
use crate::store::trace::Event;
use crate::tool::Tool;
use crate::util::document::Document;
use crate::util::units::MIB;

/// Loads a config, as JSON and as TOML. Gives whether either was accepted.
pub fn config(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut is_accepted = false;
    for name in ["config.json", "config.toml"] {
        let Ok(document) = Document::parse(&text, Some(Path::new(name))) else { continue };
        let plain = Value::Object(document.root).to_string();
        if !may_read_a_file(&plain) {
            is_accepted |= Config::from_json(if name == "config.json" { &text } else { &plain }).is_ok();
        }
    }
    is_accepted
}

/// `envFile` and `${file:PATH}` would open whatever path the fuzzer made up.
fn may_read_a_file(json: &str) -> bool {
    let letters: String = json.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    letters.contains("envfile") || json.contains("file:")
}

/// Reads a trace, and replays it both as this engine's and as another's. Gives whether it was read.
pub fn trace(bytes: &[u8]) -> bool {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime"));
    static SANDBOX: LazyLock<Arc<Sandbox>> =
        LazyLock::new(|| Sandbox::new(2, Budget::new(None, 0), None, None));

    let Ok(mut trace) = Trace::parse(&String::from_utf8_lossy(bytes)) else { return false };
    for run in &mut trace.runs {
        for event in &run.events {
            let line = serde_json::to_string(event).expect("an event can be written");
            serde_json::from_str::<Event>(&line).expect("what was written can be read");
        }
        // An edited script may loop for as long as its limits let it.
        let limits = &mut run.script.limits;
        limits.fuel = limits.fuel.min(100_000_000);
        limits.memory_bytes = limits.memory_bytes.min(128 * MIB);
    }
    let runtime = RuntimeSpec { engine: EngineKind::default_for(trace.language()), packages: None };
    for engine in [engine_identity(runtime.engine), "another".to_owned()] {
        trace.header.engine = engine;
        let report = RUNTIME.block_on(replay::replay(
            &SANDBOX,
            &trace,
            None,
            runtime.clone(),
            CancellationToken::new(),
        ));
        assert_eq!(report.ok, report.error.is_none());
    }
    true
}

/// Describes a tool, and checks its `example` arguments against it. Gives whether it was a tool.
pub fn schema(bytes: &[u8]) -> bool {
    let Ok(listed) = serde_json::from_slice::<Value>(bytes) else { return false };
    let example = listed["example"].clone();
    let Ok(tool) = serde_json::from_value::<Tool>(listed) else { return false };
    let mut shape = Shape::default();
    shape.observe(&example);
    for language in [Language::TypeScript, Language::Python] {
        let described = signature("server", &tool, Some(&shape), language) + &summary(&tool);
        assert!(described.len() < 256 << 10, "a signature of {} bytes", described.len());
        assert!(!described.contains(['\x1b', '\0']), "a control character in {described:?}");
    }
    if let Err(problems) = ArgumentChecker::new(&tool).check(&example) {
        assert!(!problems.is_empty(), "a refusal without a reason");
    }
    true
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[test]
    fn damaged_configs_are_loaded_or_refused() {
        survives_damage(config, &["fuzz/seeds/config", "fixtures/configs"], 150);
    }

    #[test]
    fn damaged_traces_are_replayed_or_refused() {
        survives_damage(trace, &["fuzz/seeds/trace"], 150);
    }

    #[test]
    fn damaged_schemas_are_described_or_refused() {
        survives_damage(schema, &["fuzz/seeds/schema"], 200);
    }

    #[test]
    fn a_trace_cut_anywhere_is_refused() {
        for seed in seeds(&["fuzz/seeds/trace"]).iter().filter(|seed| !seed.contains(r#""session":true"#)) {
            assert!(Trace::parse(seed).is_ok());
            for (end, _) in seed.trim_end().char_indices().step_by(7) {
                assert!(Trace::parse(&seed[..end]).is_err(), "{}", &seed[..end]);
            }
        }
    }

    fn survives_damage(target: fn(&[u8]) -> bool, folders: &[&str], rounds: usize) {
        let (mut rng, mut accepted, mut refused) = (Rng::with_seed(1), 0, 0);
        for seed in seeds(folders) {
            for _ in 0..rounds {
                let input = damaged(&seed, &mut rng);
                match std::panic::catch_unwind(|| target(input.as_bytes())) {
                    Ok(true) => accepted += 1,
                    Ok(false) => refused += 1,
                    Err(_) => panic!("on this input:\n{input}"),
                }
            }
        }
        // Damage that never gets past the syntax, or always does, would test little.
        assert!(accepted > rounds / 4 && refused > rounds / 4, "{accepted} accepted, {refused} refused");
    }

    fn seeds(folders: &[&str]) -> Vec<String> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let walk = |folder| walkdir::WalkDir::new(root.join(folder)).min_depth(1).sort_by_file_name();
        folders
            .iter()
            .flat_map(walk)
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file())
            .map(|file| std::fs::read_to_string(file.path()).unwrap())
            .collect()
    }

    /// Cut short, with a line dropped, doubled or moved, or with one word or number replaced.
    fn damaged(text: &str, rng: &mut Rng) -> String {
        const NUMBERS: [&str; 7] = ["0", "1", "-1", "4294967295", "18446744073709551615", "1e999", "null"];
        const ODDITIES: [&str; 7] = ["", "é", r"\u001b", r"\ud800", "${", "\"", "{}"];
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let (here, there) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match rng.u8(..10) {
            0 => return text[..text.floor_char_boundary(rng.usize(..text.len()))].to_owned(),
            1 => drop(lines.remove(here)),
            2 => lines.insert(there, lines[here]),
            3 => lines.swap(here, there),
            _ => {
                let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
                let word = words[rng.usize(..words.len())];
                let choices: &[&str] = match word.parse::<u64>() {
                    Ok(_) => &NUMBERS,
                    Err(_) if rng.bool() => &ODDITIES,
                    Err(_) => &words,
                };
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                lines =
                    vec![&text[..start], choices[rng.usize(..choices.len())], &text[start + word.len()..]];
            }
        }
        lines.concat()
    }
}
