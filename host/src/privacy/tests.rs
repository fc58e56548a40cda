use std::sync::Arc;

use base64::prelude::*;
use serde_json::{Value, json};

use super::redact::MARKER;
use super::*;
use crate::config::{Config, Environment, MaskRule};
use crate::store::Home;
use crate::tool::FailureKind;

fn redactor(entry: Value) -> Redactor {
    Redactor::new(&Config::from_json(&json!({"mcpServers": {"s": entry}}).to_string()).unwrap().servers)
}

#[test]
fn finds_credentials_wherever_an_entry_holds_them() {
    let secret = "s3cr3t-v4lue";
    let with_env = |name: &str, value: String| json!({"command": "c", "env": {name: value}});
    let with_header =
        |name: &str, value: String| json!({"url": "https://a.example", "headers": {name: value}});
    for entry in [
        with_env("GITHUB_PERSONAL_ACCESS_TOKEN", secret.into()),
        with_env("PGPASSWORD", secret.into()),
        with_env("apiKey", secret.into()),
        with_env("DATABASE_URL", format!("postgres://app:{secret}@db/app")),
        with_env("CONNECTION", format!("Server=db;Password={secret};Encrypt=true")),
        with_env("HEADERS", format!(r#"{{"Authorization": "Bearer {secret}", "Version": "2022-06-28"}}"#)),
        with_header("Authorization", format!("Bearer {secret}")),
        with_header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("me:{secret}")))),
        with_header("Cookie", format!("theme=dark; sid={secret}")),
        json!({"command": "c", "args": ["--api-key", secret]}),
        json!({"command": "c", "args": [format!("--token={secret}")]}),
        json!({"command": "c", "args": ["-e", format!("API_TOKEN={secret}")]}),
        json!({"command": "c", "args": ["--header", format!("X-Api-Key: {secret}")]}),
        json!({"command": "sh", "args": ["-c", format!("server --token {secret} --quiet")]}),
        json!({"url": "https://a.example/mcp?v=1&api_key=s3cr3t%2Dv4lue&w=2"}),
        json!({"url": "https://a.example", "oauth": {"clientSecret": secret}}),
    ] {
        assert_eq!(
            redactor(entry.clone()).redact_text(&format!("<{secret}>")),
            format!("<{MARKER}>"),
            "{entry}"
        );
    }
}

#[test]
fn leaves_ordinary_values() {
    let key_file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let redactor = redactor(
        json!({"command": "c", "args": ["postgresql://postgres:postgres@db/app"], "env": {
        "TOKEN": "1234567", "AUTH_MODE": "interactive", "AUTHOR": "anonymous", "APP_CREDENTIALS": key_file}}),
    );
    let text = format!("postgres 1234567 interactive anonymous {key_file}");
    assert_eq!(redactor.redact_text(&text), text);
    assert_eq!(redactor.redact_text("//postgres:postgres@db"), format!("//{MARKER}db"));
}

const RANDOM: &str = "Qx7Lm2Vb9Rt4Kp8Zc1Wd6Hy3Nf5Js0Ga";
const HASH: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";
const UUID: &str = "550e8400-e29b-41d4-a716-446655440000";

/// Whether `value` is redacted on its own. `$V` in the entry stands for it, and so does the variable `variable`.
fn is_redacted(entry: &Value, variable: &str, value: &str) -> bool {
    let text = json!({"mcpServers": {"s": entry}}).to_string().replace("$V", value);
    let environment =
        Environment { variables: [(variable.into(), value.into())].into(), ..Environment::default() };
    let config = Config::parse(&text, None, &environment).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    Redactor::new(&config.servers).redact_text(value) != value
}

#[test]
fn a_value_is_judged_by_its_name_its_look_and_its_origin() {
    // The name, the value, and whether it is redacted when it is written out and when it is in a variable.
    for (name, value, literal, guarded) in [
        ("PARTITION_KEY", "customer_id", false, false),
        ("SOME_KEY", "createdAt", false, false),
        ("JIRA_PROJECT_KEY", "PLATFORM2", false, false),
        ("MAX_TOKENS", "10000000", false, false),
        ("POSTGRES_PASSWORD", "postgres", false, false),
        ("DB_PASSWORD", "password", false, false),
        ("PASSWORD_COLUMN", "password_hash", false, false),
        ("WEBHOOK_NAME", "deploy-alerts", false, false),
        ("REGION", "ap-southeast-2", false, false),
        ("LLM", "claude-sonnet-4-5-20250929", false, false),
        ("FACTORY", "com.example.AbstractSingletonProxyFactoryBean", false, false),
        ("SPREADSHEET_ID", RANDOM, false, false),
        ("GIT_COMMIT", HASH, false, false),
        ("CACHE_KEY", HASH, false, false),
        ("KMS_KEY_ID", UUID, false, false),
        ("CUSTOMER", UUID, false, false),
        ("ASSISTANT", "asst_Qx7Lm2Vb9Rt4Kp8Zc1Wd6Hy3", false, false),
        ("APP_CREDENTIALS", "/no/such/service-account.json", false, false),
        ("OUTPUT", "/tmp/Qx7Lm2Vb9Rt4Kp8Zc1Wd6Hy3/out", false, false),
        ("DB_PASSWORD", "sunshine", false, true),
        ("DD_APP", HASH, false, true),
        ("STRIPE_SK", RANDOM, true, true),
        ("STRIPE_KEY", HASH, true, true),
        ("HEROKU_API_KEY", UUID, true, true),
        ("GITHUB_USER", "ghp_Qx7Lm2Vb9Rt4Kp8Zc1Wd6Hy3Nf5Js0Ga", true, true),
        ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7EXAMPLE", true, true),
        ("AWS_SECRET_ACCESS_KEY", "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", true, true),
        ("DB_PASSWORD", "correct-horse-battery", true, true),
        ("API_TOKEN", "topsecret", true, true),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/services/T1/B2/abc", true, true),
    ] {
        let with =
            |template: &str| is_redacted(&json!({"command": "c", "env": {name: template}}), "MINE", value);
        assert_eq!((with("$V"), with("${MINE}")), (literal, guarded), "{name}={value}");
    }
}

#[test]
fn a_token_is_found_where_no_name_gives_it_away() {
    let folder = tempfile::tempdir().unwrap();
    let (file, env_file) = (folder.path().join("mine.txt"), folder.path().join(".env"));
    std::fs::write(&file, HASH).unwrap();
    std::fs::write(&env_file, format!("DD_APP={HASH}")).unwrap();
    let in_file = format!("${{file:{}}}", file.display());
    let with_args = |args: &[&str]| json!({"command": "c", "args": args});
    for (entry, variable, value, expected) in [
        (json!({"command": "c", "env": {"DD_APP": in_file}}), "A", HASH, true),
        (json!({"command": "c", "envFile": env_file}), "A", HASH, true),
        (json!({"command": "c", "envVars": ["DD_APP"]}), "DD_APP", HASH, true),
        (json!({"url": "https://a.example/s/$V/mcp"}), "A", RANDOM, true),
        (json!({"url": "https://a.example/s/${MINE}"}), "MINE", RANDOM, true),
        (json!({"url": "https://a.example", "headers": {"X-Acme": "$V"}}), "A", RANDOM, true),
        (json!({"url": "https://a.example", "headers": {"Authorization": "Acme $V"}}), "A", "sunshine", true),
        (with_args(&["${MINE}"]), "MINE", RANDOM, true),
        (with_args(&["${MY_PASSWORD}"]), "MY_PASSWORD", "sunshine", true),
        (with_args(&["-e", "STRIPE_SK=$V"]), "A", RANDOM, true),
        (with_args(&["$V"]), "A", RANDOM, false),
        (with_args(&["${FOLDER_ID}"]), "FOLDER_ID", RANDOM, false),
        (with_args(&["--sheet=${MINE}"]), "MINE", RANDOM, false),
        (with_args(&["https://docs.example/d/$V/edit"]), "A", RANDOM, false),
        (json!({"url": "https://a.example/mcp?project_id=${MINE}"}), "MINE", RANDOM, false),
    ] {
        assert_eq!(is_redacted(&entry, variable, value), expected, "{entry}");
    }
}

#[test]
fn random_tokens_are_known_by_their_look() {
    let mut random = fastrand::Rng::with_seed(3);
    let entry = json!({"command": "c", "env": {"INNOCENT": "$V"}});
    for length in [20, 24, 32, 40] {
        let tokens = (0..500).map(|_| (0..length).map(|_| random.alphanumeric()).collect::<String>());
        let missed: Vec<_> = tokens.filter(|token| !is_redacted(&entry, "A", token)).collect();
        assert!(missed.len() <= usize::from(length == 20), "{missed:?}");
    }
}

#[test]
fn a_password_that_is_a_word_is_redacted_only_after_its_name() {
    let redactor =
        redactor(json!({"command": "c", "env": {"DB_PASSWORD": "sunshine", "PIN_SECRET": "x7!k"}}));
    assert_eq!(
        redactor.redact_text(r#"sunshine DB_PASSWORD=sunshine {"PIN_SECRET": "x7!k"} DB_PASSWORD=sunshines"#),
        format!(r#"sunshine DB_PASSWORD={MARKER} {{"PIN_SECRET": "{MARKER}"}} DB_PASSWORD=sunshines"#)
    );
    let mut value = json!({"DB_PASSWORD": "sunshine", "forecast": "sunshine"});
    redactor.redact(&mut value);
    assert_eq!(value, json!({"DB_PASSWORD": MARKER, "forecast": "sunshine"}));
}

#[test]
fn no_common_encoding_of_a_secret_survives() {
    let mut random = fastrand::Rng::with_seed(6);
    let alphabet: Vec<_> = "abcXYZ019/+=&\"\\é%~*".chars().collect();
    for _ in 0..100 {
        let secret: String =
            (0..random.usize(8..40)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let redactor = Redactor::new(&[]);
        redactor.learn(vec![secret.clone().into()]);
        let text = format!("{}{secret}{}", "#".repeat(random.usize(..5)), "#".repeat(random.usize(..5)));
        for echo in [
            json!(text).to_string(),
            json!(json!(text).to_string()).to_string(),
            url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
            BASE64_STANDARD.encode(&text),
            BASE64_URL_SAFE_NO_PAD.encode(&text),
            text,
        ] {
            assert!(redactor.redact_text(&echo).contains(MARKER), "{secret} in {echo}");
        }
    }
}

#[test]
fn redacts_keys_numbers_and_overlaps_and_refuses_the_marker() {
    let redactor = Redactor::new(&[]);
    redactor.learn(vec!["abcdefgh".into(), "12345678".into()]);
    redactor.learn(vec!["efghijkl".into()]);
    let mut value = json!({"abcdefgh": ["-abcdefghijkl-"], "efghijkl": 12345678, "n": 1});
    redactor.redact(&mut value);
    assert_eq!(value, json!({MARKER: [format!("-{MARKER}-")], format!("{MARKER}#1"): MARKER, "n": 1}));
    assert_eq!(redactor.refuse_marker(&value).unwrap_err().kind, FailureKind::Denied);
    assert_eq!(redactor.refuse_marker(&json!({"text": "[REDACTED]"})), Ok(()));
}

fn masker(home: Option<&Home>) -> Masker {
    let rules = json!(["email", "phone", "card", {"name": "employee", "pattern": "E\\d{6}"}]);
    Masker::new(
        &serde_json::from_value::<Vec<MaskRule>>(rules).unwrap(),
        &crate::store::Store::embedded(home, false),
    )
    .unwrap()
}

/// Tokens without their digests.
fn shapes(masked: &str) -> String {
    regex::Regex::new(r"\[masked:(\w+):[0-9a-f]{16}\]").unwrap().replace_all(masked, "<$1>").into_owned()
}

#[test]
fn masks_personal_data() {
    let (masker, vault) = (masker(None), Vault::new(None));
    for (text, expected) in [
        ("Write to o'neil+a@mail.example.co.uk.", "Write to <EMAIL>."),
        ("'josé@café.example',<a@163.com>", "'<EMAIL>',<<EMAIL>>"),
        ("请联系a@b.example谢谢 ?to=a%40b.example", "请联系<EMAIL>谢谢 ?to=<EMAIL>"),
        (r"x\na@b.example\n415-555-0100", r"x\n<EMAIL>\n<PHONE>"),
        ("(415) 555-0100, 415.555.0100, 1-800-555-0199x12", "<PHONE>, <PHONE>, <PHONE>x12"),
        ("+14155550100,+44 (0)20 7946 0958,+1-555-0100,+1 (415) 555-0100", "<PHONE>,<PHONE>,<PHONE>,<PHONE>"),
        ("020 7946 0958; 01 99 00 12 34; 03-1234-5678", "<PHONE>; <PHONE>; <PHONE>"),
        ("7 415-555-0100 415-555-0101 2026-01-02 (415-555-0102)", "7 <PHONE> <PHONE> 2026-01-02 (<PHONE>)"),
        ("{'phone': '4155550100', 'n': '4155550100'}", "{'phone': '<PHONE>', 'n': '4155550100'}"),
        ("4111 1111 1111 1111 12/30, 5555-5555-5555-4444, 378282246310005", "<CARD> 12/30, <CARD>, <CARD>"),
        ("E123456 E123456@corp.example", "<EMPLOYEE> <EMAIL>"),
    ] {
        let masked = masker.mask_text(text, "crm", &vault).unwrap();
        assert_eq!(shapes(&masked), expected);
        let mut arguments = json!([masked]);
        masker.unmask(&mut arguments, "crm", false, &vault).unwrap();
        assert_eq!(arguments, json!([text]));
    }
}

#[test]
fn masks_through_escapes_in_text_that_is_only_partly_json() {
    let (masker, vault) = (masker(None), Vault::new(None));
    let mask = |text: &str| masker.mask_text(text, "s", &vault).unwrap();
    let (email, phone) = (mask("josé@b.example"), mask("+14155550100"));
    for (text, expected) in [
        (
            r#"Found: {"to": "jos\u00e9\u0040b.example"} \u00e9"#,
            format!(r#"Found: {{"to": "{email}"}} \u00e9"#),
        ),
        (r#"log "{\"to\":\"jos\\u00E9@b.example\"}""#, format!(r#"log "{{\"to\":\"{email}\"}}""#)),
        (
            r"\ud83d\ude00\u201cjosé@b.example\u201d \ud83d \u12",
            format!(r"\ud83d\ude00\u201c{email}\u201d \ud83d \u12"),
        ),
        (r#"[{"a": "\u002B14155550100", "b": "#, format!(r#"[{{"a": "{phone}", "b": "#)),
        (
            r#"{"mean": NaN, "phone": 4155550100}"#,
            format!(r#"{{"mean": NaN, "phone": "{}"}}"#, &mask("tel 4155550100")[4..]),
        ),
    ] {
        assert_eq!(mask(text), expected);
    }
    assert_eq!(shapes(&mask(r"CORP\u1234@b.example")), r"CORP\<EMAIL>");
}

#[test]
fn leaves_dates_ids_versions_and_amounts() {
    let (masker, vault) = (masker(None), Vault::new(None));
    for text in [
        "2026-01-02 2026-01-02T03:04:05.678+01:00 01-02-2026 10:30 01.02.2026 10 +2026-01-02 1030",
        "1767225600 1767225600000 1767225600000004 20260102030405 1767225600.123456",
        "550e8400-e29b-41d4-a716-446655440000 41111111-1111-1111-1111-111111111111 ORD-415-555-0100",
        "4111111111111112, 1234567890123456789, cus_4111111111111111, 978-0-306-40615-7, 02134-1234",
        "react@18.2.0 pkg@1.0.0-beta.rc logo@2x.png git@host.example:a/b 1.0.0+20130313144700 10.0.19041.1234",
        "$1,234,567.89; +23456789.01; 1 234 567 890; -4155550100; 0.4111111111111111; +37.77492950",
        "192.168.100.200 10.200.300.4000 100 200 3000",
    ] {
        assert_eq!(masker.mask_text(text, "s", &vault).unwrap(), text);
    }
}

#[test]
fn masks_a_result_and_keeps_its_structure() {
    let inner = r#"{ "z": 123456789012345678901234567890, "a\u0040b.example": "x\nc@d.example", "phoneNumbers": [4155550100],
        "id": 4111111111111111, "pan": 4111111111111111, "body": "{\"to\":\"e\\u0040f.example\"}", "odd": "\ud800 g@h.example" }"#;
    let mut result = json!({
        "content": [
            {"type": "text", "text": inner},
            {"type": "image", "data": "E123456/", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "mailto:a@b.example", "blob": "E123456/"}},
        ],
        "structuredContent": {"data": "E123456", "a@b.example": {"mobile": {"number": "4155550100"}}},
    });
    masker(None).mask_result(&mut result, "s", &Vault::new(None)).unwrap();
    let inner = r#"{ "z": 123456789012345678901234567890, "<EMAIL>": "x\n<EMAIL>", "phoneNumbers": ["<PHONE>"],
        "id": 4111111111111111, "pan": "<CARD>", "body": "{\"to\":\"<EMAIL>\"}", "odd": "\\ud800 <EMAIL>" }"#;
    let expected = json!({
        "content": [
            {"type": "text", "text": inner},
            {"type": "image", "data": "E123456/", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "mailto:<EMAIL>", "blob": "E123456/"}},
        ],
        "structuredContent": {"data": "<EMPLOYEE>", "<EMAIL>": {"mobile": {"number": "<PHONE>"}}},
    });
    assert_eq!(shapes(&result.to_string()), expected.to_string());
}

#[test]
fn a_token_turns_back_only_whole_and_only_where_it_may() {
    let (masker, vault) = (masker(None), Vault::new(None));
    let token = masker.mask_text("a@b.example", "crm", &vault).unwrap();
    let unmask = |text: &str, server, any_origin| {
        let mut arguments = json!({"to": text});
        masker.unmask(&mut arguments, server, any_origin, &vault).map(|()| arguments["to"].take())
    };
    assert_eq!(unmask(&token, "mail", true).unwrap(), "a@b.example");
    // Echoing a token does not make a server its origin.
    masker.mask_text(&token, "mail", &vault).unwrap();
    let foreign = unmask(&token, "mail", false).unwrap_err();
    assert!(foreign.message.contains("policy.unmask") && !foreign.message.contains("a@b"), "{foreign}");
    for mangled in [
        token.to_lowercase(),
        token.to_uppercase(),
        token[..12].to_owned(),
        token[1..].to_owned(),
        token[8..].to_owned(),
        token.replace(['[', ']', ':'], "-"),
        url::form_urlencoded::byte_serialize(token.as_bytes()).collect(),
        "[masked:EMAIL:0000000000000000]".into(),
    ] {
        assert_eq!(unmask(&mangled, "crm", true).unwrap_err().kind, FailureKind::Denied, "{mangled}");
    }
    assert!(unmask("a masked email, card_0123456789abcdef", "crm", false).is_ok());
}

#[test]
fn any_text_turns_back_to_itself_and_json_stays_json() {
    let (masker, vault) = (masker(None), Vault::new(None));
    let mut random = fastrand::Rng::with_seed(8);
    let pieces = [
        " a@b.example ",
        " 415-555-0100 ",
        "4111111111111111",
        "E123456",
        "@",
        "%40",
        "%",
        ".",
        "-",
        "+",
        "(",
        ")",
        " ",
        "\u{a0}",
        "0",
        "44",
        "é",
        "中",
        "\\",
        "n",
        "\"",
        "\n",
        "phone:",
    ];
    for _ in 0..500 {
        let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let text = format!("#{text}");
        let masked = masker.mask_text(&text, "s", &vault).unwrap();
        assert!(!masked.contains("a@b.example") && !masked.contains("E123456"), "{masked}");
        let within_json = masker.mask_text(&json!([text]).to_string(), "s", &vault).unwrap();
        let mut value: Value = serde_json::from_str(&within_json).unwrap();
        assert_eq!(value, json!([masked]));
        masker.unmask(&mut value, "s", false, &vault).unwrap();
        assert_eq!(value, json!([text]));
    }
}

#[test]
fn a_run_keeps_its_values_and_the_process_forgets_its_oldest() {
    let masker = masker(None);
    let process = Arc::new(Vault::with_capacity(None, 700));
    let run = || Vault::with_capacity(Some(process.clone()), 700);
    let knows = |vault: &Vault, token: &str| masker.unmask(&mut json!(token), "s", false, vault).is_ok();

    let first = run();
    let [a, b] = ["a@x.example", "b@x.example"].map(|text| masker.mask_text(text, "s", &first).unwrap());
    assert_eq!(masker.mask_text("c@x.example", "s", &first).unwrap_err().kind, FailureKind::TooLarge);
    masker.mask_text("c@x.example", "s", &run()).unwrap();
    assert_eq!([knows(&run(), &a), knows(&run(), &b), knows(&first, &a)], [false, true, true]);

    let restored = Vault::new(None);
    restored.restore(serde_json::from_value(json!(first.drain_new())).unwrap());
    assert!(knows(&restored, &a) && first.drain_new().is_empty());
}

#[test]
fn tokens_are_stable_for_one_home() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::under(folder.path());
    let store = crate::store::Store::embedded(Some(&home), false);
    let token = |home| masker(home).mask_text("a@b.example", "s", &Vault::new(None)).unwrap();
    assert!(Masker::new(&[], &store).is_ok() && !home.data.exists());
    assert_eq!(token(Some(&home)), token(Some(&home)));
    assert_ne!(token(Some(&home)), token(None));

    let path = home.data.join("mask-key.json");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    std::fs::write(&path, format!(r#"{{"version":1,"key":"{}"}}"#, "01".repeat(32))).unwrap();
    assert_eq!(token(Some(&home)), "[masked:EMAIL:04624c65cca4dd8f]");
    std::fs::write(&path, r#"{"version":2}"#).unwrap();
    let error = Masker::new(&[MaskRule::Email], &store).err().unwrap();
    assert!(format!("{error:#}").contains("version 2"));
}

#[test]
fn a_bad_rule_says_how_to_write_it() {
    for (rule, fix) in [
        (json!("emails"), r#"use "email""#),
        (json!({"name": "a b", "pattern": "x"}), "letters, digits"),
        (json!({"name": "a", "pattern": "("}), "not valid"),
        (json!({"name": "a", "pattern": "x*"}), "matches empty text"),
        (json!({"name": "a", "pattern": "\u{8}x"}), "backspace"),
    ] {
        let error = serde_json::from_value::<MaskRule>(rule).unwrap_err().to_string();
        assert!(error.contains(fix), "{error}");
    }
}
