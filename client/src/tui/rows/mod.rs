//! Text as styled rows. Whatever comes from outside enters through [`span`], which makes it inert.

mod compose;
pub mod diff;
pub mod highlight;
pub mod markdown;
mod spans;
pub mod table;
pub mod theme;
mod wrapping;

pub use self::compose::{
    barred, beside, clock, fold, fold_middle, hang, keys, lines, prefixed, problem, remark, spinner, warning,
};
pub use self::spans::{Row, cells, faint, span, width_of};
pub use self::wrapping::{Break, clip, ranges, wrap};
