//! Rate limits, shared by all runs. All the tools that one glob matches share its allowance.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Access;
use super::policy::Globs;
use crate::config::Rate;
use crate::store::{Allowance, Store};
use crate::tool::{Failure, FailureKind};
use crate::util::sync::lock;
use crate::util::units;

/// After this a read is counted by this replica alone.
const MAX_READ_WAIT: Duration = Duration::from_millis(250);

pub(super) struct RateLimits {
    pub globs: Globs,
    rates: Vec<(String, Rate)>,
    /// For each glob, when its latest calls were let through by this process.
    windows: Mutex<Vec<VecDeque<Instant>>>,
    store: Store,
}

impl Access {
    pub(super) async fn take_turn(
        &self,
        name: &str,
        is_read: bool,
        deadline: Instant,
    ) -> Result<(), Failure> {
        // A user's own come first, so that one who is held back uses up nothing of everyone's.
        for limits in self.broker.rate_limits.iter().rev() {
            limits.take_turn(name, is_read, deadline).await?;
        }
        Ok(())
    }
}

impl RateLimits {
    pub fn new(rates: Vec<(String, Rate)>, store: &Store, earlier: Option<&Arc<Self>>) -> Arc<Self> {
        earlier.filter(|earlier| earlier.rates == rates).cloned().unwrap_or_else(|| {
            let so_far = |(glob, _): &(String, Rate)| {
                let rule = earlier?.rates.iter().position(|(same, _)| same == glob)?;
                Some(lock(&earlier?.windows)[rule].clone())
            };
            let windows = Mutex::new(rates.iter().map(|rate| so_far(rate).unwrap_or_default()).collect());
            let globs = Globs::new(rates.iter().map(|(glob, _)| glob));
            Arc::new(Self { globs, rates, windows, store: store.clone() })
        })
    }

    /// A waiting call reserves nothing, so cancelled calls cannot use up another run's turns.
    async fn take_turn(&self, name: &str, is_read: bool, deadline: Instant) -> Result<(), Failure> {
        let rules: Vec<usize> = self.globs.matching(name).collect();
        while !rules.is_empty()
            && let Some(wait) = self.try_take(&rules, is_read).await?
        {
            if Instant::now() + wait >= deadline {
                let show = |&rule: &usize| {
                    let Rate { calls, period } = self.rates[rule].1;
                    format!("{} in {}", units::count(calls, "call"), units::show_duration(period))
                };
                let message = format!(
                    "`{name}` is limited to {} (`wasmExec.policy.rateLimit`), and its next turn, in {}, is past the deadline",
                    rules.iter().map(show).collect::<Vec<_>>().join(" and "),
                    units::show_duration(wait)
                );
                return Err(Failure::new(FailureKind::RateLimited, message));
            }
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    /// How long to wait before trying again, if at all.
    async fn try_take(&self, rules: &[usize], is_read: bool) -> Result<Option<Duration>, Failure> {
        if !self.store.is_shared() {
            return Ok(self.try_take_here(rules));
        }
        let allowance = |&rule: &usize| {
            let (glob, Rate { calls, period }) = &self.rates[rule];
            Allowance {
                name: format!("{} {glob} {calls}/{period:?}", self.store.owner()),
                calls: *calls,
                period: *period,
            }
        };
        let (store, allowances) = (self.store.clone(), rules.iter().map(allowance).collect::<Vec<_>>());
        let taking = tokio::task::spawn_blocking(move || store.take_turn(&allowances));
        let Ok(taken) =
            tokio::time::timeout(if is_read { MAX_READ_WAIT } else { units::LONGEST }, taking).await
        else {
            return Ok(self.try_take_here(rules));
        };
        match taken.unwrap_or_else(|error| Err(error.into())) {
            // Counted here too, for when the store is down.
            Ok(None) => Ok(self.try_take_here(rules).and(None)),
            Ok(wait) => Ok(wait),
            Err(_) if is_read => Ok(self.try_take_here(rules)),
            Err(error) => Err(Failure::new(
                FailureKind::Unavailable,
                format!("this write was not sent, because {error}"),
            )),
        }
    }

    fn try_take_here(&self, rules: &[usize]) -> Option<Duration> {
        let (mut windows, now) = (lock(&self.windows), Instant::now());
        for &rule in rules {
            let (rate, recent) = (self.rates[rule].1, &mut windows[rule]);
            while recent.pop_front_if(|time| *time + rate.period <= now).is_some() {}
            if recent.len() >= rate.calls {
                return Some(recent[0] + rate.period - now);
            }
        }
        rules.iter().for_each(|&rule| windows[rule].push_back(now));
        None
    }
}
