//! The answers to what a script asks of the host itself: discovery, cut output and skills.

use std::time::Instant;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::approval::Ground;
use super::{Access, Query};
use crate::discovery::Detail;
use crate::skills;
use crate::tool::{Failure, FailureKind};
use crate::util::disk;
use crate::util::text::clip;
use crate::world::{Question, Reply, Target};

/// Each match can carry a signature of some kilobytes.
const MAX_MATCHES: usize = 1000;

#[derive(Deserialize)]
struct NewSkill {
    name: String,
    source: String,
    #[serde(default)]
    description: String,
}

impl Access {
    pub async fn answer(&self, question: Question, mut arguments: Value) -> Reply {
        if let Value::Object(fields) = &mut arguments {
            fields.retain(|_, value| !value.is_null());
        }
        let text = |key: &str| {
            let missing = || {
                Failure::new(FailureKind::InvalidArguments, format!("`{question}` needs `{key}` as a string"))
            };
            arguments[key].as_str().ok_or_else(missing)
        };
        match question {
            Question::Search => {
                let query: Query = parse(question, &arguments)?;
                let limit = query.limit.map(|limit| limit.min(MAX_MATCHES));
                Ok(json!(self.search(&Query { language: self.language, limit, ..query }).await?.matches))
            }
            Question::Describe => {
                let (server, tool) = self.find(text("server")?, text("tool")?).await?;
                let mut described = json!(self.present(&server, &tool, Detail::Full, self.language));
                if let (Value::Object(fields), Value::Object(definition)) =
                    (&mut described, json!(self.without_credentials(&tool)))
                {
                    fields.extend(definition);
                }
                Ok(described)
            }
            Question::ListServers if arguments.get("url").is_some() => {
                Ok(json!([self.server_granting(text("method")?, text("url")?)?]))
            }
            Question::ListServers => Ok(self.server_names().into()),
            Question::ListTools => {
                let (server, tools) = self.catalog(text("server")?).await?;
                Ok(tools
                    .iter()
                    .filter(|tool| self.sees(&server, tool))
                    .map(|tool| self.broker.redact(&tool.name))
                    .collect())
            }
            Question::Output | Question::OutputText => {
                let handle = text("handle")?;
                let kept = self
                    .broker
                    .outputs
                    .get(handle)
                    .map_err(|error| Failure::new(FailureKind::Unavailable, error.to_string()))?;
                kept.map(|kept| String::from_utf8_lossy(&kept).into()).ok_or_else(|| {
                    let message = format!(
                        "there is no output `{}`, or it has expired; produce it again",
                        clip(handle, 100)
                    );
                    Failure::new(FailureKind::Failed, message)
                })
            }
            Question::LoadSkill => Ok(self.broker.skills.load(text("name")?, self.language)?.into()),
            // With no servers there is no write to prevent, and `eval` must see whether calls are made.
            Question::Check if self.broker.servers.is_empty() => Ok(Value::Null),
            Question::Check => Ok(json!(self.precheck(parse(question, &arguments["calls"])?).await)),
            Question::SaveSkill => self.save_skill(&arguments).await,
        }
    }

    /// Saving is a write, and goes by the name `skills.save` in the policy and the audit log.
    async fn save_skill(&self, arguments: &Value) -> Reply {
        let target = Target {
            server: skills::SERVER.into(),
            tool: skills::SAVE.into(),
            read_only: false,
            returns: None,
            wrapped: false,
        };
        let (broker, started, mut decision) = (&self.broker, Instant::now(), "denied");
        let saved = async {
            self.permit(&target.server, &target.tool, false)?;
            let skill: NewSkill = parse(Question::SaveSkill, arguments)?;
            let needs_approval = broker.policy.approve.matches(&target.name());
            if needs_approval {
                self.obtain_approval(Ground::Policy, &target.name(), arguments, None).await?;
            }
            self.take_turn(&target.name(), false, self.deadline).await?;
            let allowed = if needs_approval { "approved" } else { "allowed" };
            if let Some(audited) = self.audit_before_sending(&target, arguments, allowed) {
                audited.await?;
            }
            decision = allowed;
            disk::blocking(|| {
                broker.skills.save(&skill.name, self.language, &skill.source, &skill.description)
            })
        }
        .await;
        let outcome = saved.as_ref().map_or_else(|failure| failure.kind.as_str(), |()| "ok");
        self.audit_call(&target, arguments, decision, outcome, started);
        saved.map(|()| Value::Null)
    }
}

fn parse<T: DeserializeOwned>(question: Question, arguments: &Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        Failure::new(
            FailureKind::InvalidArguments,
            format!("bad arguments for `{question}`: {}", clip(&error.to_string(), 500)),
        )
    })
}
