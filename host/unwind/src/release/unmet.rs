//! Whether a release that the walker has not been tested on describes its structures as the others do.
//!
//! Finding the layout shows that each name is there, and the self-check that whole walks are right. Neither would
//! show a field that has become narrower, or a constant that only some frames need.

use super::Exports;

/// What the walker takes for granted. A JVM need not export them all.
const CONSTANTS: [(&str, i32); 19] = [
    ("frame::interpreter_frame_sender_sp_offset", -1),
    ("frame::interpreter_frame_last_sp_offset", -2),
    ("PcDesc", 16),
    ("PcDesc::_pc_offset", 0),
    ("PcDesc::_scope_decode_offset", 4),
    ("InvocationEntryBci", -1),
    ("Location::TYPE_MASK", 15),
    ("Location::WHERE_MASK", 16),
    ("Location::OFFSET_SHIFT", 5),
    ("Location::invalid", 0),
    ("Location::normal", 1),
    ("Location::oop", 2),
    ("Location::int_in_long", 3),
    ("Location::lng", 4),
    ("Location::dbl", 6),
    ("CompLevel_full_optimization", 4),
    ("markWord::klass_shift", 42),
    ("markWord::marked_value", 3),
    ("markWord::lock_mask_in_place", 3),
];

/// How many bytes of each of these fields it reads. The others are addresses.
const WIDTHS: [(&str, usize); 20] = [
    ("CodeBlob::_code_offset", 4),
    ("CodeBlob::_data_offset", 4),
    ("CodeBlob::_frame_complete_offset", 2),
    ("CodeBlob::_frame_size", 4),
    ("CodeBlob::_relocation_size", 4),
    ("CollectedHeap::_total_collections", 4),
    ("ConstMethod::_code_size", 2),
    ("ConstMethod::_max_locals", 2),
    ("ConstMethod::_method_idnum", 2),
    ("ConstMethod::_size_of_parameters", 2),
    ("HeapBlock::Header::_length", 4),
    ("JavaThread::_thread_state", 4),
    ("nmethod::_compile_id", 4),
    ("nmethod::_deopt_handler_entry_offset", 4),
    ("nmethod::_metadata_offset", 4),
    ("nmethod::_oops_offset", 4),
    ("nmethod::_orig_pc_offset", 4),
    ("nmethod::_scopes_data_offset", 4),
    ("nmethod::_scopes_pcs_offset", 4),
    ("nmethod::_verified_entry_offset", 2),
];

/// `width` gives the size of a field's type. The error says what is not understood.
pub fn check_unmet(vm: Exports<'_>, width: impl Fn(&str) -> Option<usize>) -> Result<(), String> {
    let changed =
        CONSTANTS.iter().find(|(name, known)| vm(name).is_ok_and(|it| it as i32 != *known));
    let narrowed = || WIDTHS.iter().find(|(name, read)| width(name).is_some_and(|it| it < *read));
    match changed.map(|it| it.0).or_else(|| Some(narrowed()?.0)) {
        Some(name) => Err(format!("{name} is not as in the JDKs that it knows")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_constant_or_a_narrower_field_is_named() {
        let with = |size: usize, width: usize| {
            let exports = |name| if name == "PcDesc" { Ok(size) } else { Err(name) };
            check_unmet(&exports, |name| (name == "nmethod::_orig_pc_offset").then_some(width))
        };
        assert_eq!([with(16, 4), with(16, 8)], [Ok(()), Ok(())]);
        assert!(with(12, 4).unwrap_err().starts_with("PcDesc "));
        assert!(with(16, 2).unwrap_err().starts_with("nmethod::_orig_pc_offset "));
    }
}
