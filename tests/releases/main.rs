//! The slow tests, which hold warpdial to the real tools of many CUDA releases. They need micromamba and pip.

#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/harness.rs"]
mod harness;
#[path = "../cli/option_values.rs"]
mod option_values;
#[allow(dead_code, reason = "the tests in `cli` use the rest")]
#[path = "../cli/stand_in_driver.rs"]
mod stand_in_driver;

mod everyday;
mod installs;
mod options;
mod toolkits;

/// Each release gets its own tests, so that they run side by side and a failure names its release.
macro_rules! for_releases {
    ($($name:ident: $release:literal,)*) => {$(
        mod $name {
            #[test]
            fn takes_each_value_that_is_not_refused() {
                crate::options::takes_each_value_that_is_not_refused($release);
            }

            #[test]
            fn lacks_each_value_that_is_refused() {
                crate::options::lacks_each_value_that_is_refused($release);
            }

            #[test]
            fn builds_links_diffs_and_shows_sass() {
                crate::everyday::builds_links_diffs_and_shows_sass($release);
            }
        }
    )*};
}

for_releases! {
    cuda_12_0: "12.0",
    cuda_12_1: "12.1",
    cuda_12_4: "12.4",
    cuda_12_6: "12.6",
    cuda_12_8: "12.8",
    cuda_12_9: "12.9",
    cuda_13_0: "13.0",
    cuda_13_5: "13.5",
}
