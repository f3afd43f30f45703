//! The server's own checks. Each appears in status when it first has something to say.

use std::sync::Arc;
use std::time::Duration;

use super::descriptors::Descriptors;
use super::state::Time;
use super::tls::Handshakes;
use crate::health::{About, Kind, Outcome, Reporter};
use crate::layers::Departure;
use crate::support::duration::spell_roughly;
use crate::support::text::counted;

/// A shortage comes and goes with each connection, so the warning stays for this long after one.
const AFTERMATH: Duration = Duration::from_secs(60);

pub(super) struct Alarms {
    instance: Departure,
    descriptors: Arc<Descriptors>,
    handshakes: Arc<Handshakes>,
    shortage: Option<Spell>,
    shortage_check: Option<Reporter>,
    /// The steps of handshakes that have ended, and when a thread was last free or ended one.
    progress: (u64, Time),
    handshake_check: Option<Reporter>,
}

/// One spell of short descriptors.
struct Spell {
    latest: Time,
    refused: usize,
}

impl Alarms {
    pub(super) fn new(
        instance: Departure,
        descriptors: Arc<Descriptors>,
        handshakes: Arc<Handshakes>,
    ) -> Self {
        Self {
            instance,
            descriptors,
            handshakes,
            shortage: None,
            shortage_check: None,
            progress: (0, Time::ZERO),
            handshake_check: None,
        }
    }

    pub(super) fn update(&mut self, now: Time) {
        self.update_shortage(now);
        self.update_handshakes(now);
    }

    fn update_shortage(&mut self, now: Time) {
        let Some((error, refused)) = self.descriptors.take_news() else {
            let over = self
                .shortage
                .take_if(|spell| spell.latest + AFTERMATH < now);
            if let Some(check) = over.and(self.shortage_check.as_ref()) {
                check.publish(vec![Outcome::pass()]);
            }
            return;
        };
        let before = self.shortage.as_ref().map(|spell| spell.refused);
        let total = before.unwrap_or(0) + refused;
        self.shortage = Some(Spell {
            latest: now,
            refused: total,
        });
        if before == Some(total) {
            return;
        }
        let effect = match total {
            0 => "unused connections are closed to make room".to_owned(),
            _ => format!("{} got 503 so that probes pass", counted(total, "request")),
        };
        let warning = Outcome::warn(format_args!(
            "can't accept a connection: {error}; {effect}; raise the hard limit (`ulimit -Hn`)"
        ));
        let check = self.shortage_check.get_or_insert_with(|| {
            let about = About::built_in(Kind::Pressure, "listener", "descriptors");
            Reporter::new(&self.instance.board, about)
        });
        if before == Some(0) {
            check.publish_news(warning);
        } else {
            check.publish(vec![warning]);
        }
    }

    /// Plaintext probes would go on passing while no client can connect.
    fn update_handshakes(&mut self, now: Time) {
        let steps = self.handshakes.steps();
        if steps != self.progress.0 || self.handshakes.has_free_thread() {
            self.progress = (steps, now);
        }
        let stuck = now.saturating_sub(self.progress.1);
        if stuck.is_zero() || stuck < self.instance.lifecycle.budget().wedge_timeout {
            if let Some(check) = &self.handshake_check {
                check.publish(vec![Outcome::pass()]);
            }
            return;
        }
        let check = self.handshake_check.get_or_insert_with(|| {
            let about = About::built_in(Kind::Liveness, "tls", "handshakes");
            Reporter::new(&self.instance.board, about)
        });
        check.publish(vec![Outcome::fail(format_args!(
            "every thread for handshakes has been stuck for {}; look for a blocking call in the certificate resolver or verifier",
            spell_roughly(stuck)
        ))]);
    }
}
