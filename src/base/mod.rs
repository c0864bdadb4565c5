//! What every other module needs.

pub mod error;
pub mod id;
pub mod order;
pub mod parallel;

/// Gives an enum the names that Python, flags and JSON use for it.
#[macro_export]
macro_rules! named {
    ($type:ty { $($variant:ident = $name:literal),+ $(,)? }) => {
        impl $type {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::error::Error;

            fn from_str(name: &str) -> $crate::base::error::Result<Self> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => $crate::refuse!(Argument, "{name:?} is unknown; choose from {}", [$($name),+].join(", ")),
                }
            }
        }
    };
}
