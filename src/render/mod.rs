//! The bytes of saved pictures and tables. Python decides what they show, and where.

pub mod csv;
pub mod picture;
mod png;
mod stroke;
