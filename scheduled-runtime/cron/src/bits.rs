//! Small sets of numbers, one bit each.

/// The least member that is at least `from`.
pub(crate) fn first_from(set: impl Into<u64>, from: u32) -> Option<u32> {
    let rest = set.into().checked_shr(from)?;
    (rest != 0).then(|| from + rest.trailing_zeros())
}

/// How many members are greater than `value`.
pub(crate) fn count_above(set: impl Into<u64>, value: u32) -> u64 {
    (set.into() >> (value + 1)).count_ones().into()
}

pub(crate) fn contains(set: impl Into<u64>, value: u32) -> bool {
    set.into() >> value & 1 == 1
}

/// The members, in ascending order.
pub(crate) fn members(set: impl Into<u64>) -> impl Iterator<Item = u32> {
    let set = set.into();
    std::iter::successors(first_from(set, 0), move |last| first_from(set, last + 1))
}
