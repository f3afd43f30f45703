//! The process's memory, and the unwinding tables in it.
//!
//! All of it is read through `/proc`. So a bad address is only an error, and the loader, which the
//! stuck thread may have locked, is never asked.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection, Vendor,
};
use object::elf::{FileHeader64, PF_X, PT_GNU_EH_FRAME, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use procfs_core::FromBufRead;
use procfs_core::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps};

use super::processor::{FRAME_POINTER, RETURN_ADDRESS};

const LARGEST_INDEX: u64 = 16 << 20;
const LARGEST_ENTRY: u32 = 1 << 20;

pub(super) struct Memory {
    file: File,
    maps: Vec<MemoryMap>,
}

impl Memory {
    pub(super) fn open() -> Option<Self> {
        let maps = fs::read("/proc/self/maps").ok()?;
        let maps = MemoryMaps::from_buf_read(String::from_utf8_lossy(&maps).as_bytes());
        Some(Self {
            file: File::open("/proc/self/mem").ok()?,
            maps: maps.ok()?.0,
        })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn read(&self, start: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(length).ok()?];
        self.file.read_exact_at(&mut bytes, start).ok()?;
        Some(bytes)
    }

    /// Where a stack can be. Reading a mapped file or device could block.
    pub(super) fn stacks(&self) -> Vec<Range<u64>> {
        let plain = |map: &&MemoryMap| map.inode == 0 && map.perms.contains(MMPermissions::WRITE);
        self.maps.iter().filter(plain).map(range).collect()
    }

    pub(super) fn code_at(&self, address: u64) -> Option<&MemoryMap> {
        let after = self.maps.partition_point(|map| map.address.1 <= address);
        let map = self.maps.get(after)?;
        (map.address.0 <= address && map.perms.contains(MMPermissions::EXECUTE)).then_some(map)
    }
}

fn range(map: &MemoryMap) -> Range<u64> {
    map.address.0..map.address.1
}

/// How to get from one instruction's frame to its caller's.
pub(super) struct Rule {
    /// Where the function starts.
    pub(super) function: u64,
    pub(super) length: u64,
    /// The caller's stack pointer.
    pub(super) base: CfaRule<usize>,
    pub(super) frame_pointer: Option<RegisterRule<usize>>,
    pub(super) return_address: Option<RegisterRule<usize>>,
    /// How far below the caller's stack pointer the saved registers reach.
    pub(super) saved: u64,
}

/// The index of one executable's or library's `.eh_frame`, and its address.
pub(super) struct Table {
    index: Vec<u8>,
    at: u64,
}

impl Table {
    pub(super) fn of(memory: &Memory, code: &MemoryMap) -> Option<Self> {
        let is_start = |map: &&MemoryMap| map.offset == 0 && map.pathname == code.pathname;
        let start = memory.maps.iter().find(is_start);
        let start = start.filter(|map| map.pathname != MMapPath::Anonymous)?;
        let head = memory.read(start.address.0, 4096)?;
        let endian = object::NativeEndian;
        let segments = FileHeader64::parse(&*head)
            .ok()?
            .program_headers(endian, &*head)
            .ok()?;

        let text = segments.iter().find(|segment| {
            let end = segment
                .p_offset(endian)
                .saturating_add(segment.p_filesz(endian));
            segment.p_type(endian) == PT_LOAD
                && segment.p_flags(endian).contains(PF_X)
                && code.offset < end
        })?;
        let shift = (code.address.0.wrapping_sub(code.offset))
            .wrapping_add(text.p_offset(endian))
            .wrapping_sub(text.p_vaddr(endian));
        let index = segments
            .iter()
            .find(|segment| segment.p_type(endian) == PT_GNU_EH_FRAME)?;
        let at = shift.wrapping_add(index.p_vaddr(endian));
        let index = memory.read(at, index.p_memsz(endian).min(LARGEST_INDEX))?;
        Some(Self { index, at })
    }

    pub(super) fn rule(&self, memory: &Memory, address: u64) -> Option<Rule> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.at);
        let header = EhFrameHdr::new(&self.index, NativeEndian)
            .parse(&bases, 8)
            .ok()?;
        let at = header
            .table()?
            .lookup(address, &bases)
            .ok()?
            .direct()
            .ok()?;
        let (section, offset) = excerpt(memory, at)?;
        let bases = bases.set_eh_frame(at.checked_sub(offset as u64)?);
        let mut entries = EhFrame::new(&section, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            entries.set_vendor(Vendor::AArch64);
        }
        let entry =
            (entries.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset)).ok()?;
        let mut context = UnwindContext::new();
        let row = (entry.unwind_info_for_address(&entries, &bases, &mut context, address)).ok()?;
        let depths = row.registers().filter_map(|(_, rule)| match rule {
            RegisterRule::Offset(offset) => u64::try_from(offset.checked_neg()?).ok(),
            _ => None,
        });
        Some(Rule {
            function: entry.initial_address(),
            length: entry.len(),
            base: row.cfa().clone(),
            frame_pointer: row.register(FRAME_POINTER),
            return_address: row.register(RETURN_ADDRESS),
            saved: depths.max().unwrap_or(0),
        })
    }
}

/// A whole `.eh_frame` takes megabytes. This makes one of just the entry at `at` and the common
/// entry that it refers to, and says where the first of these is in it.
fn excerpt(memory: &Memory, at: u64) -> Option<(Vec<u8>, usize)> {
    let entry = |at| {
        let length = u32::from_ne_bytes(*memory.read(at, 4)?.first_chunk()?);
        memory.read(at, u64::from(length.min(LARGEST_ENTRY)) + 4)
    };
    let mut own = entry(at)?;
    // After its length, an entry says how far back the common one is.
    let distance: &mut [u8; 4] = own.get_mut(4..)?.first_chunk_mut()?;
    let mut section = entry((at + 4).checked_sub(u32::from_ne_bytes(*distance).into())?)?;
    let offset = section.len();
    *distance = u32::try_from(offset + 4).ok()?.to_ne_bytes();
    section.append(&mut own);
    Some((section, offset))
}
