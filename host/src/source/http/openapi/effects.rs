//! Which operations only read. Some APIs change things on a GET, and then their names say so.

use heck::ToSnakeCase;

use crate::source::http::is_read;

const CHANGING: &str = "activate add approve assign attach cancel clear close connect create deactivate delete destroy \
    disable drop edit enable execute insert invite kill logout modify move publish purge reboot register reject remove \
    rename reset restart restore revoke run save send set start stop submit subscribe terminate trigger unsubscribe update";
const READING: &str = "check count describe detail details fetch find get history index info list query read retrieve search show status view";

pub(super) fn only_reads(method: &str, operation_id: &str) -> bool {
    // Amazon's query APIs offer each action twice, as `GET_Action` and `POST_Action`.
    let action = operation_id.strip_prefix("GET_");
    let name = action.or(operation_id.rsplit(['/', '.']).next()).unwrap_or_default().to_snake_case();
    let words: Vec<&str> = name.split('_').collect();
    let is_in = |list: &str, word: Option<&&str>| list.split(' ').any(|listed| Some(&listed) == word);
    let changes = match action {
        Some(action) if action.starts_with(char::is_uppercase) => !is_in(READING, words.first()),
        // As in `run_list`, where the first word is a noun.
        _ => is_in(CHANGING, words.first()) && !is_in(READING, words.get(1)) && !is_in(READING, words.last()),
    };
    is_read(method) && !changes
}

#[test]
fn a_get_whose_name_says_that_it_changes_things_is_a_write() {
    for name in ["GET_TerminateInstances", "GET_AllocateAddress", "connectCoreV1GetPodExec", "chat.delete"] {
        assert!(!only_reads("GET", name), "{name}");
    }
    for name in ["GET_DescribeInstances", "GET_users", "actions/get-workflow-run", "run_list", "settings", ""]
    {
        assert!(only_reads("GET", name) && !only_reads("POST", name), "{name}");
    }
}
