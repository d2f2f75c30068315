//! The parts that every pane is drawn with. None of them knows what it shows.

pub mod canvas;
pub mod chart;
pub mod editor;
pub mod field;
pub mod list;
pub mod page;
pub mod table;

pub use canvas::Canvas;
