//! By access control lists. The system and its administrators count as the owner, as root does on Unix.
#![expect(unsafe_code, reason = "no maintained crate wraps access control lists")]

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_READ, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{GetSecurityInfo, SE_FILE_OBJECT, SetSecurityInfo};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACE_HEADER, ACL, ACL_REVISION, AddAccessAllowedAceEx, CONTAINER_INHERIT_ACE,
    DACL_SECURITY_INFORMATION, EqualSid, GetAce, GetTokenInformation, InitializeAcl, IsWellKnownSid,
    OBJECT_INHERIT_ACE, OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSID, TOKEN_QUERY,
    TOKEN_USER, TokenUser, WinBuiltinAdministratorsSid, WinCreatorOwnerRightsSid, WinCreatorOwnerSid,
    WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ALL_ACCESS, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_DATA,
    FILE_WRITE_DATA, READ_CONTROL, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const READING: u32 = FILE_READ_DATA | GENERIC_READ;
const WRITING: u32 = FILE_WRITE_DATA
    | FILE_APPEND_DATA
    | FILE_DELETE_CHILD
    | DELETE
    | WRITE_DAC
    | WRITE_OWNER
    | GENERIC_WRITE
    | GENERIC_ALL;

/// The types of a list's entries. Any other is taken to let someone in.
const ALLOWS: u8 = 0;
const DENIES: u8 = 1;

/// Aligned room for a structure with one identifier, which has 68 bytes at most.
type Buffer = [u64; 16];

/// Makes the folders above it too. One that is there stays as it is.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map(create_private_dir).transpose()?;
    match std::fs::create_dir(path) {
        Ok(()) => make_private(path),
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error),
    }
}

/// What is later made in a folder inherits this.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    let (file, user) = (open(path, READ_CONTROL | WRITE_DAC)?, User::current()?);
    let inheritance = if path.is_dir() { OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE } else { 0 };
    let mut buffer = Buffer::default();
    let list = buffer.as_mut_ptr().cast::<ACL>();
    let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: the list is given its buffer's size, and that, the user and the file outlive the calls.
    unsafe {
        succeeded(InitializeAcl(list, size_of::<Buffer>() as u32, ACL_REVISION))?;
        succeeded(AddAccessAllowedAceEx(list, ACL_REVISION, inheritance, FILE_ALL_ACCESS, user.id()))?;
        no_error(SetSecurityInfo(
            file.as_raw_handle(),
            SE_FILE_OBJECT,
            parts,
            null_mut(),
            null_mut(),
            list,
            null(),
        ))
    }
}

pub(crate) fn others_can_write(path: &Path) -> io::Result<bool> {
    others_have(WRITING, path)
}

pub(crate) fn others_can_use(path: &Path) -> io::Result<bool> {
    others_have(READING | WRITING, path)
}

fn others_have(rights: u32, path: &Path) -> io::Result<bool> {
    let (file, user) = (open(path, READ_CONTROL)?, User::current()?);
    let (mut owner, mut list, mut descriptor) = (null_mut(), null_mut::<ACL>(), null_mut());
    let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
    let trusted =
        [WinLocalSystemSid, WinBuiltinAdministratorsSid, WinCreatorOwnerSid, WinCreatorOwnerRightsSid];
    // SAFETY: `owner`, `list` and its entries point into `descriptor`, which is freed last. An entry is
    // read past its header only if that says which structure it is.
    unsafe {
        no_error(GetSecurityInfo(
            file.as_raw_handle(),
            SE_FILE_OBJECT,
            parts,
            &mut owner,
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor,
        ))?;
        let is_other = |id: PSID| {
            EqualSid(id, user.id()) == 0 && trusted.iter().all(|kind| IsWellKnownSid(id, *kind) == 0)
        };
        let lets_others_in = |index: u16| {
            let mut entry = null_mut();
            if GetAce(list, index.into(), &mut entry) == 0 {
                return true;
            }
            let allowed = entry.cast::<ACCESS_ALLOWED_ACE>();
            match (*entry.cast::<ACE_HEADER>()).AceType {
                ALLOWS => (*allowed).Mask & rights != 0 && is_other((&raw mut (*allowed).SidStart).cast()),
                kind => kind != DENIES,
            }
        };
        // With no list at all, everyone may do anything.
        let is_open =
            owner.is_null() || list.is_null() || is_other(owner) || (0..(*list).AceCount).any(lets_others_in);
        LocalFree(descriptor);
        Ok(is_open)
    }
}

/// Boxed, since it points into itself.
struct User(Box<Buffer>);

impl User {
    fn current() -> io::Result<Self> {
        let (mut user, mut token, mut length) = (Self(Box::default()), null_mut(), 0);
        // SAFETY: the token is ours to close once it is open, and the buffer is given with its size.
        unsafe {
            succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
            let token = OwnedHandle::from_raw_handle(token);
            let (buffer, size) = (user.0.as_mut_ptr().cast(), size_of::<Buffer>() as u32);
            succeeded(GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, &mut length))?;
        }
        Ok(user)
    }

    fn id(&self) -> PSID {
        // SAFETY: `current` had the system write this structure there.
        unsafe { (*self.0.as_ptr().cast::<TOKEN_USER>()).User.Sid }
    }
}

/// A folder too.
fn open(path: &Path, access: u32) -> io::Result<File> {
    OpenOptions::new().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

fn succeeded(outcome: i32) -> io::Result<()> {
    if outcome == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn no_error(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}
