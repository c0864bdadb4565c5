//! What every other module needs.

pub mod error;
pub mod id;
pub mod memory;
pub mod order;
pub mod parallel;
pub mod progress;
pub mod spill;
#[cfg(test)]
pub mod vectors;

/// Declares an enum whose variants have the names that Python, flags and JSON use for them.
#[macro_export]
macro_rules! named {
    (
        $(#[$attribute:meta])*
        pub enum $type:ident { $($(#[$variant_attribute:meta])* $variant:ident = $name:literal),+ $(,)? }
    ) => {
        $(#[$attribute])*
        pub enum $type { $($(#[$variant_attribute])* $variant),+ }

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
