//! What unwinding needs to know about x86-64 and AArch64.

use gimli::{AArch64, Register, X86_64};

const X86: bool = cfg!(target_arch = "x86_64");

pub(super) const STACK_POINTER: Register = if X86 { X86_64::RSP } else { AArch64::SP };
pub(super) const FRAME_POINTER: Register = if X86 { X86_64::RBP } else { AArch64::X29 };
pub(super) const RETURN_ADDRESS: Register = if X86 { X86_64::RA } else { AArch64::X30 };

/// Whether a call leaves the return address in a register, and not on the stack.
pub(super) const HAS_LINK: bool = !X86;

/// AArch64 may sign a return address in its top bits.
pub(super) fn unsigned(address: u64) -> u64 {
    if X86 {
        address
    } else {
        address & ((1 << 48) - 1)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Call {
    To(u64),
    Indirect,
}

/// The call that would return to `address`, given the bytes just before that.
pub(super) fn call_before(address: u64, code: [u8; 8]) -> Option<Call> {
    let [_, _, _, opcode, last @ ..] = code;
    if X86 {
        if opcode == 0xe8 {
            return Some(Call::To(
                address.wrapping_add_signed(i32::from_le_bytes(last).into()),
            ));
        }
        let indirect = |length: &usize| code[8 - length] == 0xff && code[9 - length] & 0x38 == 0x10;
        return [2, 3, 4, 6, 7]
            .iter()
            .any(indirect)
            .then_some(Call::Indirect);
    }
    let word = u32::from_le_bytes(last);
    if word >> 26 == 0b10_0101 {
        let distance = (word << 6).cast_signed() >> 4;
        return Some(Call::To(
            address.wrapping_sub(4).wrapping_add_signed(distance.into()),
        ));
    }
    (word & 0xfeff_f000 == 0xd63f_0000).then_some(Call::Indirect)
}

/// Whatever looks like a long jump, in the `code` at `start`.
pub(super) fn x86_jumps(start: u64, code: &[u8]) -> impl Iterator<Item = Call> {
    let ends = start.saturating_add(5)..;
    code.windows(5)
        .zip(ends)
        .filter_map(|(code, end)| match *code {
            [0xe9, a, b, c, d] => Some(Call::To(
                end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
            )),
            [0xff, 0x25, ..] => Some(Call::Indirect),
            _ => None,
        })
}

/// The least that a function takes of the stack, judged by its first instructions. `saved` is how
/// much its saved registers take.
pub(super) fn frame_size(prologue: &[u8], saved: u64) -> u64 {
    if X86 {
        let reserved = prologue.windows(7).find_map(|code| match *code {
            // `sub rsp, N`
            [0x48, 0x83, 0xec, size @ ..0x80, ..] => Some(u32::from(size)),
            [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d])),
            _ => None,
        });
        return saved + u64::from(reserved.unwrap_or(0));
    }
    let (words, _) = prologue.as_chunks();
    let reserved = words.iter().map(|word| match u32::from_le_bytes(*word) {
        // `sub sp, sp, N`, where N may be in pages
        word if word & 0xff80_03ff == 0xd100_03ff => {
            (word >> 10 & 0xfff) << (12 * (word >> 22 & 1))
        }
        // `stp A, B, [sp, -N]!`
        word if word & 0xffe0_03e0 == 0xa9a0_03e0 => 8 * (128 - (word >> 15 & 0x7f)),
        _ => 0,
    });
    reserved.map(u64::from).sum::<u64>().max(saved)
}
