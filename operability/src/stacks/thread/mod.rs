//! Finds what a thread is doing, and where, without its noticing.

mod all;
#[cfg(feature = "stacks")]
mod code;
#[cfg(feature = "stacks")]
mod processor;
#[cfg(feature = "stacks")]
mod snapshot;
mod state;
#[cfg(all(test, feature = "stacks"))]
mod stress;
#[cfg(feature = "stacks")]
mod unwind;

use super::lookup::Lookup;
use super::place::Place;
pub(crate) use all::of_all_threads;

/// Starts to look at the thread with this kernel id. The look comes a moment later, so the answer
/// counts only if the thread has been stuck all the while.
pub(crate) fn of_thread(id: u32) -> Lookup {
    Lookup::start(move || place(id))
}

#[cfg(feature = "stacks")]
fn place(id: u32) -> Option<Place> {
    if !super::lookup::memory_to_spare()? {
        return Some(Place::short_of_memory(state::State::of(id)?.doing()));
    }
    let (state, stack) = snapshot::stack_of(id)?;
    Some(match stack {
        Ok(stack) => Place::of_stack(
            &super::symbols::frames(&stack)?,
            state.doing(),
            state.is_parked(),
        ),
        Err(excuse) => Place::unseen(state.doing(), excuse),
    })
}

#[cfg(not(feature = "stacks"))]
fn place(id: u32) -> Option<Place> {
    let excuse = "operability's feature `stacks` would say where";
    Some(Place::unseen(state::State::of(id)?.doing(), excuse))
}
