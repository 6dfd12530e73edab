//! The median of several goes, with their range.

#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) median: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Spread {
    /// `None` if there are no values.
    pub(crate) fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut all = Vec::from_iter(values);
        all.sort_by(f64::total_cmp);
        let (least, most) = (*all.first()?, *all.last()?);
        Some(Self { median: all[(all.len() - 1) / 2].midpoint(all[all.len() / 2]), least, most })
    }

    pub(crate) fn of_goes(count: usize, go: impl FnMut() -> f64) -> Self {
        Self::of(std::iter::repeat_with(go).take(count)).expect("at least one go")
    }
}
