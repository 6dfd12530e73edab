//! The engine summarises its history at about 140,000 tokens and tells nobody.

/// Whether a fall in the context's size means that the engine dropped history.
///
/// An engine that lags reports several model calls as their sum. Then a compaction shows one call
/// late, or the next call passes for one, and DSH compacts early.
pub(crate) fn happened(before: u64, after: u64) -> bool {
    // A small context can shrink for other reasons, such as a shorter tool list.
    const SMALLEST_COMPACTED: u64 = 50_000;
    before >= SMALLEST_COMPACTED && after < before / 3 * 2
}

#[test]
fn only_a_sharp_fall_of_a_large_context_counts() {
    assert!(happened(139_000, 21_000));
    assert!(happened(139_000, 70_000));
    assert!(!happened(139_000, 131_000));
    assert!(!happened(12_000, 5_000));
}
