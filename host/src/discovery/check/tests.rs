use serde_json::{Map, json};

use super::*;
use crate::discovery::testing::{catalogs, doubling_schema, random_schema, random_value, tool};

fn check(schema: Value, arguments: Value) -> String {
    ArgumentChecker::new(&tool("t", schema)).check(&arguments).err().unwrap_or_default()
}

fn check_x(schema: Value, x: Value) -> String {
    check(json!({"properties": {"x": schema}}), json!({"x": x}))
}

#[test]
fn lists_every_problem() {
    let schema = json!({"required": ["path", "repo_path"], "additionalProperties": false, "properties": {
        "path": {"type": "string"}, "repo_path": {}, "mode": {"enum": ["a", "b"]},
        "edits": {"items": {"properties": {"line no": {"type": "integer", "minimum": 1}}}}}});
    let arguments =
        json!({"repoPath": ".", "mode": "c", "edits": [{"line no": 1}, {"line no": 0}], "zzz": 1});
    let message = check(schema, arguments);
    let mut lines: Vec<_> = message.lines().collect();
    lines.sort_unstable();
    assert_eq!(
        lines,
        [
            "- `edits[1][\"line no\"]`: expected at least 1, received number 0",
            "- `mode`: expected \"a\" or \"b\", received string \"c\"",
            "- `path`: required, but missing; expected string",
            "- `repoPath`: unknown key; did you mean `repo_path`?",
            "- `zzz`: unknown key; remove it",
        ]
    );
}

#[test]
fn explains_the_branch_that_was_meant() {
    let tagged =
        |tag, kind| json!({"type": "object", "properties": {"tag": {"const": tag}, "v": {"type": kind}}});
    let schema = json!({"anyOf": [{"type": "null"}, tagged("a", "string"), tagged("b", "number")]});
    assert_eq!(
        check_x(schema.clone(), json!({"tag": "b", "v": ""})),
        "- `x.v`: expected number, received string \"\""
    );
    assert_eq!(check_x(schema, json!(1)), "- `x`: expected null or object, received number 1");
}

#[test]
fn near_misses_fail_where_the_schema_would_pass() {
    let schema = json!({"items": {"properties": {"max_count": {}, "labels": {}, "line1": {}, "id": {}}}});
    for (key, meant) in
        [("maxCount", "max_count"), ("max_cuont", "max_count"), ("label", "labels"), ("ID", "id")]
    {
        let expected = format!("- `x[0].{key}`: unknown key; did you mean `{meant}`?");
        assert_eq!(check_x(schema.clone(), json!([{key: 1}])), expected);
    }
    assert_eq!(check_x(schema, json!([{"line2": 1, "ip": 1, "other": 1, "label": 1, "labels": 1}])), "");
    let union = json!({"anyOf": [{"properties": {"user_id": {}}}, {"properties": {"userId": {}}}]});
    assert_eq!(check_x(union, json!({"userId": 1})), "");
}

#[test]
fn compares_big_integers_exactly() {
    let schema = json!({"type": "integer", "maximum": 9_007_199_254_740_992_u64});
    assert!(check_x(schema, json!(9_007_199_254_740_993_u64)).ends_with("received number 9007199254740993"));
}

#[test]
fn never_quotes_part_of_a_string() {
    let message = check_x(json!({"type": "number"}), json!("secret ".repeat(100)));
    assert_eq!(message, "- `x`: expected number, received a string of 700 characters");
}

#[test]
fn an_unsupported_pattern_costs_only_itself() {
    let schema = json!({"type": "string", "pattern": "^(?!\\.)a"});
    assert_eq!(check_x(schema.clone(), json!(".")), "");
    assert!(check_x(schema.clone(), json!(1)).contains("expected string"));
    assert_eq!(check_x(json!({"not": schema}), json!(".")), "");
}

#[test]
fn a_catastrophic_pattern_is_matched_in_linear_time() {
    assert!(
        check_x(json!({"pattern": "^(a+)+$"}), json!("a".repeat(5000) + "!")).contains("matches /^(a+)+$/")
    );
}

#[test]
fn what_cannot_be_checked_cheaply_is_let_through() {
    let enormous: Value = serde_json::from_str("1e999999999").unwrap();
    assert_eq!(check_x(json!({"type": "nonsense"}), json!(1)), "");
    assert_eq!(check_x(json!({"$ref": "other.json"}), json!(1)), "");
    assert_eq!(check_x(json!({"$ref": "#/properties/x", "type": "string"}), json!(1)), "");
    assert_eq!(check_x(json!({"minimum": enormous}), json!(1)), "");
    assert_eq!(check_x(json!({"multipleOf": 0.7}), enormous), "");
    assert_eq!(check(doubling_schema("anyOf", 40), json!({"x": 1})), "");
    assert!(check(doubling_schema("anyOf", 4), json!({"x": 1})).contains("expected string"));

    let link = |n: usize| json!({"$ref": format!("#/$defs/d{}", n % 5000)});
    let chain: Map<_, _> = (0..5000).map(|n| (format!("d{n}"), json!({"items": link(n + 1)}))).collect();
    assert_eq!(check(json!({"properties": {"x": link(0)}, "$defs": chain}), json!({"x": [[1]]})), "");
}

#[test]
fn messages_are_bounded() {
    let strings = json!({"items": {"type": "string"}});
    assert!(check_x(strings.clone(), json!(vec![0; 1000])).ends_with("\n- and 980 more"));
    let message = check_x(strings.clone(), json!(vec![0; 300_000]));
    assert!(message.starts_with("- `x[0]`: expected string") && message.lines().count() == 2);
    assert!(check_x(json!({"anyOf": [strings]}), json!(vec![0; 300_000])).contains("send fewer items"));
}

#[test]
fn never_passes_a_listed_error_or_panics() {
    let mut refused = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let checker = ArgumentChecker::new(&tool("t", random_schema(&mut rng)));
        for arguments in (0..10).map(|_| random_value(&mut rng, 3)) {
            let outcome = checker.check(&arguments);
            let Some(compiled) = &checker.compiled else { continue };
            if cost::estimate(&compiled.schema, &arguments, 1).is_some()
                && !compiled.validator.is_valid(&arguments)
            {
                assert!(outcome.unwrap_err().starts_with("- "), "seed {seed}");
                refused += 1;
            }
        }
    }
    assert!(refused > 300, "{refused}");
}

#[test]
fn real_schemas_all_compile() {
    let Some((servers, _)) = catalogs() else { return };
    for tool in servers.iter().flat_map(|(_, tools)| tools) {
        assert!(ArgumentChecker::new(tool).check(&json!([])).is_err(), "{}", tool.name);
    }
}
