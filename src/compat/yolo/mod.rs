//! The engine's steps in the shapes that YOLO's functions take and return.
//!
//! These see no image ids, so equal scores keep their input order. Like YOLO, they accept any box: one that
//! is inverted or not a number matches nothing.

pub mod curves;
pub mod image;
pub mod shapes;
