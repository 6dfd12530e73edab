//! The packed plugin in real DSH, mostly with Google's real engine behind it.

mod check;
mod compaction;
mod concurrency;
mod editor;
mod endings;
mod errors;
mod fidelity;
#[cfg(target_os = "linux")]
mod full_disk;
mod host_faults;
mod hosts;
mod images;
mod install;
mod later_hosts;
mod long_task;
mod search;
mod sessions;
mod sizes;
mod stage;
mod tools;
mod tour;
mod wording;

/// Makes a test for each shape of the server out of a function that takes the shape.
macro_rules! on_both_shapes {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use testkit::Shape;

            #[test]
            fn eager() {
                super::$name(Shape::V1_5_2);
            }

            #[test]
            fn lazy() {
                super::$name(Shape::V1_3_0);
            }
        }
    )*};
}
use on_both_shapes;
