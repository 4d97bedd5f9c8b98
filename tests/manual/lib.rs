//! Makes the Rust in the manual into tests.

macro_rules! pages {
    ($($(#[$gate:meta])* $name:ident $path:literal,)*) => {$(
        #[cfg(doctest)]
        $(#[$gate])*
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md",
    schedules "docs/schedules.md",
    threads "docs/threads.md",
    control "docs/control.md",
    testing "docs/testing.md",
    #[cfg(all(feature = "batch", feature = "sqlite"))]
    batch "docs/batch.md",
    #[cfg(feature = "admin")]
    admin "docs/admin.md",
}
