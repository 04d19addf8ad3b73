//! The default name of a user's activation, loss or optimiser.

/// The name of `P` without its module path or type arguments.
pub(crate) fn of<P: ?Sized>() -> &'static str {
    let path = core::any::type_name::<P>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path)
}
