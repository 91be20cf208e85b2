//! Extended attributes, which hold a file's ACLs and security labels.

use std::fs::File;

use rustix::fs::{self, XattrFlags};

/// The kernel's limit on one extended attribute, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// Gives `new` the extended attributes of `old`. Those that cannot be set without privilege are left out.
pub(crate) fn copy_attributes(old: &File, new: &File) {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = fs::flistxattr(old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        if let Ok(length) = fs::fgetxattr(old, name, &mut value[..]) {
            let _ = fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}
