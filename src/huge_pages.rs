//! Asks Linux to back the start of the heap with huge pages.
//!
//! Taking fresh memory 4 KiB at a time costs up to a tenth of a large report. Most distributions give huge
//! pages only on request, and glibc has no call that asks for them. If any step fails, nothing changes.

use std::hint::black_box;

/// glibc keeps a freed block in its heap only up to 32 MiB.
const HEAP_BYTES: usize = 30 << 20;
const HUGE_PAGE_BYTES: usize = 2 << 20;

pub fn request() {
    // The first block is mapped by itself. Freeing it makes glibc take the next from its heap, and keep it.
    drop(untouched_block(HEAP_BYTES + 1024));
    let Some(mut block) = untouched_block(HEAP_BYTES) else { return };
    let room = block.spare_capacity_mut();
    let Some(aligned) = room.get_mut(room.as_ptr().align_offset(HUGE_PAGE_BYTES)..) else { return };
    // SAFETY: The range lies in a block that this function owns, and this advice leaves its contents alone.
    #[expect(unsafe_code, reason = "no safe interface gives this advice")]
    unsafe {
        libc::madvise(aligned.as_mut_ptr().cast(), aligned.len(), libc::MADV_HUGEPAGE);
    }
}

fn untouched_block(bytes: usize) -> Option<Vec<u8>> {
    let mut block = Vec::new();
    block.try_reserve_exact(bytes).ok()?;
    Some(black_box(block))
}
