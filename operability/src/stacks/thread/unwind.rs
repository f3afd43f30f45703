//! Walks a copy of a stack.
//!
//! The kernel shows only two registers of a sleeping thread, and musl has no unwinding tables. So
//! some steps need a search, whose result counts only if the tables can go on from it.

use std::collections::BTreeMap;

use gimli::{CfaRule, RegisterRule};

use super::code::{Memory, Rule, Table};
use super::processor::{self, Call, FRAME_POINTER, HAS_LINK, STACK_POINTER};
use crate::stacks::raw::running::Registers;

const FRAMES: usize = 128;
/// How many words a search looks at, and how many steps must follow from what it finds.
const SEARCHED: u64 = 1024;
const PROOF: usize = 4;
/// Bounds the searches within searches.
const STEPS: u32 = 20_000;
const PROLOGUE: u64 = 64;
const LONGEST_FUNCTION: u64 = 4096;

pub(super) struct Stack {
    pub(super) start: u64,
    pub(super) bytes: Vec<u8>,
}

impl Stack {
    fn word(&self, address: u64) -> Option<u64> {
        let at = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(u64::from_ne_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }
}

enum Step {
    Caller(Registers),
    Outermost,
}

/// The return addresses, innermost first, as far as they can be followed.
pub(super) fn unwind(memory: &Memory, stack: &Stack, mut frame: Registers) -> Vec<usize> {
    let mut walk = Walk {
        memory,
        stack,
        tables: BTreeMap::new(),
        steps: STEPS,
    };
    // Like a return address, it now points just past the instruction that it stands for.
    frame.pc = frame.pc.wrapping_add(1);
    let mut found = Vec::from_iter(usize::try_from(frame.pc));
    while found.len() < FRAMES {
        frame = match walk.step(frame) {
            Some(Step::Caller(caller)) => caller,
            Some(Step::Outermost) => break,
            None => {
                let Some(caller) = walk.leave_unknown_code(frame) else {
                    break;
                };
                // The search may have passed over one function, but the call says which.
                if let Some(Call::To(function)) = walk.call_before(caller.pc) {
                    found.extend(usize::try_from(function.wrapping_add(1)));
                }
                caller
            }
        };
        found.extend(usize::try_from(frame.pc));
    }
    found
}

struct Walk<'a> {
    memory: &'a Memory,
    stack: &'a Stack,
    tables: BTreeMap<u64, Option<Table>>,
    steps: u32,
}

impl Walk<'_> {
    fn rule(&mut self, address: u64) -> Option<Rule> {
        let code = self.memory.code_at(address)?;
        let table = self.tables.entry(code.address.0);
        table
            .or_insert_with(|| Table::of(self.memory, code))
            .as_ref()?
            .rule(self.memory, address)
    }

    fn step(&mut self, frame: Registers) -> Option<Step> {
        self.steps = self.steps.checked_sub(1)?;
        let rule = self.rule(frame.pc.wrapping_sub(1))?;
        if rule.return_address == Some(RegisterRule::Undefined) {
            return Some(Step::Outermost);
        }
        let CfaRule::RegisterAndOffset { register, offset } = rule.base else {
            return None;
        };
        let from = match (register, frame.fp) {
            (STACK_POINTER, _) => frame.sp,
            (FRAME_POINTER, Some(fp)) => fp,
            (FRAME_POINTER, None) => return self.without_frame_pointer(frame, &rule),
            _ => return None,
        };
        self.caller(frame, &rule, from.checked_add_signed(offset)?)
            .map(Step::Caller)
    }

    fn caller(&self, frame: Registers, rule: &Rule, sp: u64) -> Option<Registers> {
        let restore = |rule: &Option<RegisterRule<usize>>, now| match rule {
            Some(RegisterRule::Offset(offset)) => self.stack.word(sp.checked_add_signed(*offset)?),
            None | Some(RegisterRule::SameValue) => now,
            Some(_) => None,
        };
        let pc = processor::unsigned(restore(&rule.return_address, frame.link)?);
        self.memory.code_at(pc).filter(|_| sp >= frame.sp)?;
        let fp = restore(&rule.frame_pointer, frame.fp);
        Some(Registers {
            pc,
            sp,
            fp,
            link: None,
        })
    }

    /// The search starts above the function's variables, where old return addresses may linger.
    fn without_frame_pointer(&mut self, frame: Registers, rule: &Rule) -> Option<Step> {
        let run = frame.pc.saturating_sub(rule.function).min(PROLOGUE);
        let size = processor::frame_size(&self.memory.read(rule.function, run)?, rule.saved);
        let lowest = frame.sp.checked_add(size)?.checked_next_multiple_of(16)?;
        (0..SEARCHED / 2).find_map(|pair| {
            let caller = self.caller(frame, rule, lowest.checked_add(16 * pair)?)?;
            self.call_before(caller.pc)?;
            self.holds(caller).then_some(Step::Caller(caller))
        })
    }

    /// For code with no table, and for a function whose return address is in a hidden register.
    fn leave_unknown_code(&mut self, frame: Registers) -> Option<Registers> {
        let in_register = frame.link.map(|pc| Registers {
            pc,
            link: None,
            ..frame
        });
        let stack = self.stack;
        let on_stack = (0..SEARCHED).filter_map(|word| {
            let at = frame.sp.checked_add(8 * word)?;
            let pc = processor::unsigned(stack.word(at)?);
            // AArch64 saves the frame pointer just below it, and that leads to the next frame.
            let fp = stack.word(at.wrapping_sub(8)).filter(|_| HAS_LINK);
            Some(Registers {
                pc,
                sp: at + 8,
                fp,
                link: None,
            })
        });
        let mut callers = in_register.into_iter().chain(on_stack);
        callers.find(|caller| self.may_lead_to_unknown_code(*caller, frame) && self.holds(*caller))
    }

    /// A direct call to a function that has a table is left over from earlier, or that function
    /// would have been found first. But it may have ended in a jump, as those in front of the
    /// allocator do, or have kept its return address in a register.
    fn may_lead_to_unknown_code(&mut self, caller: Registers, frame: Registers) -> bool {
        let target = match self.call_before(caller.pc) {
            Some(Call::To(target)) if !HAS_LINK => target,
            call => return call.is_some(),
        };
        let Some(called) = self.rule(target) else {
            return true;
        };
        let own = called.function..called.function.saturating_add(called.length);
        let code = (self.memory).read(own.start, called.length.min(LONGEST_FUNCTION));
        let leaves = |to: Call| match to {
            Call::To(to) => !own.contains(&to) && self.memory.code_at(to).is_some(),
            Call::Indirect => true,
        };
        let jumps = processor::x86_jumps(own.start, &code.unwrap_or_default()).any(leaves);
        jumps || self.rule(frame.pc.wrapping_sub(1)).is_some()
    }

    fn call_before(&self, address: u64) -> Option<Call> {
        self.memory.code_at(address)?;
        let code = self.memory.read(address.checked_sub(8)?, 8)?;
        processor::call_before(address, *code.first_chunk()?)
    }

    fn holds(&mut self, mut frame: Registers) -> bool {
        for taken in 0..PROOF {
            match self.step(frame) {
                Some(Step::Caller(caller)) => frame = caller,
                Some(Step::Outermost) => break,
                // With musl, a thread's outermost frames have no table either.
                None => return taken >= PROOF / 2 && self.rule(frame.pc.wrapping_sub(1)).is_none(),
            }
        }
        true
    }
}
