//! Which operations only read. Some APIs change things on a GET, and then their names say so.

use heck::ToSnakeCase;

use crate::source::http::is_read;

const CHANGING: &str = "activate add approve assign attach cancel clear close create deactivate delete destroy disable \
    drop edit enable execute insert kill logout modify move publish purge reboot register reject remove rename reset \
    restart restore revoke save send set submit subscribe terminate unsubscribe update";
/// These are nouns too, as in `run_list`.
const PERHAPS_CHANGING: &str = "connect invite run start stop trigger";
const READING: &str = "check count describe detail details fetch find get history index info list lookup query read \
    retrieve scan search select show simulate status validate view";

pub(super) fn only_reads(method: &str, operation_id: &str) -> bool {
    // Many names start with a group: `chat.delete`, `repos/get`, `Logs_Get`.
    let after_group = operation_id.rsplit_once('_').filter(|(_, name)| name.starts_with(char::is_uppercase));
    let name = after_group.map(|(_, name)| name).or(operation_id.rsplit(['/', '.']).next());
    let name = name.unwrap_or_default().to_snake_case();
    let words: Vec<&str> = name.split('_').collect();
    let is_in = |list: &str, word: Option<&&str>| list.split(' ').any(|listed| Some(&listed) == word);
    let changes = match after_group {
        _ if is_in(CHANGING, words.first()) => true,
        // Amazon's query APIs offer every action as `GET_Action` too.
        Some(("GET", _)) => !is_in(READING, words.first()) && !is_in(READING, words.get(1)),
        _ => {
            is_in(PERHAPS_CHANGING, words.first())
                && !is_in(READING, words.get(1))
                && !is_in(READING, words.last())
        }
    };
    is_read(method) && !changes
}

#[test]
fn a_get_whose_name_says_that_it_changes_things_is_a_write() {
    for name in
        "GET_RunInstances GET_AllocateAddress connectCoreV1GetPodExec chat.delete updateStatus".split(' ')
    {
        assert!(!only_reads("GET", name), "{name}");
    }
    for name in "GET_BatchGetItem GET_users actions/get-run run_list settings ConnectLog_GetLogs ".split(' ')
    {
        assert!(only_reads("GET", name) && !only_reads("POST", name), "{name}");
    }
}
