//! Results whose type is hidden while they pass through async code.
//!
//! An async function is compiled afresh for each closure that it is given. So one that has many callers is a thin shell
//! round a function that takes boxed work and gives an [`Erased`] value, which is compiled once.

use std::any::Any;

use futures::future::BoxFuture;

use crate::error::Result;

/// A value of a type that only the code which made it knows.
pub type Erased = Box<dyn Any + Send>;

pub fn erase<T: Send + 'static>(value: T) -> Erased {
    Box::new(value)
}

/// Awaits a value that was made from a `T`, and gives that back.
pub async fn typed<T: 'static>(value: BoxFuture<'_, Erased>) -> T {
    restore(value.await)
}

/// Like [`typed`], for work that may fail.
pub async fn try_typed<T: 'static>(value: BoxFuture<'_, Result<Erased>>) -> Result<T> {
    value.await.map(restore)
}

/// Gives back the `T` that `value` was made from.
pub fn restore<T: 'static>(value: Erased) -> T {
    *value.downcast().expect("the value was made from this type")
}
