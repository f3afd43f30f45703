//! One connection, from its first byte to its end.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use hyper_util::rt::TokioIo;
use tokio::runtime::Handle;

use super::activity::Activity;
use super::app::Address;
use super::closing::{self, End, Http, Watched};
use super::dispatch::Dispatch;
use super::port::Port;
use super::roster::Membership;
use super::socket::{self, Control, Socket};
use super::stream::{Stream, Unread};
use super::{half_close, handover, tls};
use crate::endpoints::Caller;
use crate::lifecycle::{Job, Stage, Ticket};
use crate::support::events::warning;
use crate::support::threads::on_probe_thread;
use crate::watchdog::polls::Tag;

/// Serves a connection that this thread has just accepted.
pub(super) fn spawn(stream: Stream, peer: Address, port: &Arc<Port>) {
    let activity = Arc::<Activity>::default();
    let caller = Caller::new(&*peer, || stream.socket()?.local_addr().ok()?.as_socket());
    let (socket, wire) = socket::split(stream, activity.clone());
    let connection = Connection {
        ticket: port.shared.departure.lifecycle.track(Job::Connection),
        membership: port
            .shared
            .descriptors
            .roster
            .add(wire.clone(), activity.clone()),
        port: port.clone(),
        wire: wire.clone(),
        activity: activity.clone(),
    };
    let mut serving = Box::pin(connection.serve(socket, peer, caller));
    if !on_probe_thread() {
        attach(&wire, &Handle::current());
        tokio::spawn(serving);
        return;
    }

    // The request is often there already. One for the application then costs this thread no task.
    let first_poll = || handover::poll(serving.as_mut(), &mut Context::from_waker(Waker::noop()));
    match catch_unwind(AssertUnwindSafe(first_poll)) {
        Ok(Poll::Ready(true)) => hand_over(serving, wire, activity, &port.shared.application),
        Ok(Poll::Ready(false)) | Err(_) => {}
        Ok(Poll::Pending) => {
            attach(&wire, &port.shared.probe_thread);
            let (application, descriptors) = (
                port.shared.application.clone(),
                port.shared.descriptors.clone(),
            );
            tokio::spawn(async move {
                if poll_fn(|cx| handover::poll(serving.as_mut(), cx)).await {
                    hand_over(serving, wire, activity, &application);
                } else {
                    // At once, before the application takes the descriptor that has just come free.
                    descriptors.restock();
                }
            });
        }
    }
}

fn hand_over(
    serving: impl Future<Output = ()> + Send + 'static,
    wire: Control,
    activity: Arc<Activity>,
    application: &Handle,
) {
    attach(&wire, application);
    activity.set_queued(true);
    application.spawn(async move {
        activity.set_queued(false);
        // A client that gave up in the queue costs no more work. hyper would find that out only
        // after the handler has begun, since this runtime has yet to hear of the socket.
        if wire.unread() != Unread::End {
            serving.await;
        }
    });
}

fn attach(wire: &Control, runtime: &Handle) {
    if let Err(error) = wire.move_to(runtime) {
        warning!("a connection was lost, since the runtime can't watch its socket: {error}");
    }
}

struct Connection {
    port: Arc<Port>,
    wire: Control,
    activity: Arc<Activity>,
    ticket: Ticket,
    membership: Membership,
}

impl Connection {
    async fn serve(self, mut socket: Socket, peer: Address, caller: Caller) {
        let Self {
            port,
            wire,
            activity,
            ticket,
            membership,
        } = self;
        let lifecycle = port.shared.departure.lifecycle.clone();
        let (mut plain, mut extensions) = (None, None);
        if let Some(handshake) = port.tls.get() {
            let address = caller.address();
            let greeting = async {
                tokio::select! {
                    biased;
                    greeted = tls::greet(handshake, socket, address) => greeted.ok_or(End::Finished),
                    end = closing::abandon_handshake(&lifecycle, &wire) => Err(end),
                }
            };
            // Boxed, like the other rare steps, since every idle connection would carry their size.
            socket = match Box::pin(greeting).await {
                Ok(tls::Greeted::InTheClear(socket)) => socket,
                Ok(tls::Greeted::Secure(stream, learnt)) => {
                    let (socket, control) = socket::split(Stream::Other(stream), activity.clone());
                    (plain, extensions) = (Some(control), Some(learnt));
                    socket
                }
                Err(End::Finished | End::Idle) => return,
                Err(End::Cut) => return ticket.cut(),
            };
        }

        let (end, half_closed) = {
            let watched = Watched {
                lifecycle: &lifecycle,
                activity: &activity,
                control: plain.as_ref().unwrap_or(&wire),
                wire: &wire,
            };
            let service = Dispatch::new(port.clone(), peer, caller, extensions, activity.clone());
            let mut slot = pin!(Some(
                port.http(plain.is_some())
                    .serve_connection_with_upgrades(TokioIo::new(socket), service)
            ));
            let Some(mut http) = slot.as_mut().as_pin_mut() else {
                return;
            };
            let tag = port.shared.label.tag();
            let end = if until_closing(http.as_mut(), watched, tag).await {
                Box::pin(closing::drain(http, watched)).await
            } else {
                End::Finished
            };
            let keep = end == End::Finished && half_close::is_needed(&activity, &port.shared);
            (end, keep.then(|| wire.reclaim(|| slot.set(None))).flatten())
        };
        drop((port, membership));

        if let Some(stream) = half_closed {
            Box::pin(half_close::await_client(stream, &lifecycle, ticket)).await;
        } else if end == End::Cut {
            ticket.cut();
        } else if wire.is_open() {
            // hyper is done with the socket and yet it is open, so the application has it.
            let upgraded = lifecycle.track(Job::Upgraded);
            drop(ticket);
            Box::pin(closing::await_upgraded(&wire, &lifecycle, upgraded)).await;
        }
    }
}

/// Says whether the connection is still open when the listener closes.
///
/// This is polled for every request, so it touches the lifecycle only when it must.
async fn until_closing(mut http: Pin<&mut Http<'_>>, watched: Watched<'_>, tag: Tag) -> bool {
    let Watched {
        lifecycle,
        activity,
        ..
    } = watched;
    let mut closing = pin!(lifecycle.closing_alarm());
    let (mut alarm_wakes, mut asked_to_close) = (None::<Waker>, false);
    poll_fn(|cx| {
        // The probe thread's own progress says nothing of the application's.
        let _entered = (!on_probe_thread()).then(|| tag.enter());
        let mut ended = http.as_mut().poll(cx).is_ready();
        if !ended && activity.should_close() && !std::mem::replace(&mut asked_to_close, true) {
            http.as_mut().graceful_shutdown();
            ended = http.as_mut().poll(cx).is_ready();
        }
        if ended {
            return Poll::Ready(false);
        }
        // A connection that moves gets a new waker.
        let set_alarm = !handover::is_wanted()
            && !alarm_wakes
                .as_ref()
                .is_some_and(|waker| waker.will_wake(cx.waker()));
        if lifecycle.has_reached(Stage::Closing)
            || (set_alarm && closing.as_mut().poll(cx).is_ready())
        {
            return Poll::Ready(true);
        }
        if set_alarm {
            alarm_wakes = Some(cx.waker().clone());
        }
        Poll::Pending
    })
    .await
}
