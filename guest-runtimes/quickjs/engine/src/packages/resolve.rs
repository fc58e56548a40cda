//! Node's rules for finding a module, over the installed and the bundled packages and no other file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oxc_resolver::{FileMetadata, FileSystem, ModuleType, ResolveError, ResolveOptions, ResolverGeneric};
use rquickjs::{Ctx, Exception, Result};

use super::bundled;
use crate::convert::Text;

const INSTALLED: &str = "/packages";

type Resolver = ResolverGeneric<PackageFiles>;

static FOR_IMPORT: LazyLock<Resolver> = LazyLock::new(|| Resolver::new(options("import")));
static FOR_REQUIRE: LazyLock<Resolver> = LazyLock::new(|| FOR_IMPORT.clone_with_options(options("require")));

/// Unlike Node's, an `import` may leave out the extension, as models used to bundlers do.
fn options(condition: &str) -> ResolveOptions {
    ResolveOptions {
        condition_names: ["node", "module-sync", condition].map(String::from).into(),
        builtin_modules: true,
        module_type: true,
        node_path: false,
        symlinks: false,
        ..ResolveOptions::default()
    }
}

/// Gives a file's path, or `node:NAME`. An error has Node's `code`.
pub(super) fn resolve<'js>(
    ctx: Ctx<'js>,
    folder: String,
    specifier: Text<'js>,
    how: String,
) -> Result<String> {
    let resolver = if how == "require" { &FOR_REQUIRE } else { &FOR_IMPORT };
    let error = match resolver.resolve(folder, &specifier.to_str()) {
        Ok(found) => return Ok(found.path().to_string_lossy().into_owned()),
        Err(ResolveError::Builtin { resolved, .. }) => return Ok(resolved),
        Err(error) => error,
    };
    let code = match error {
        ResolveError::NotFound(_) => "MODULE_NOT_FOUND",
        ResolveError::PackagePathNotExported { .. } => "ERR_PACKAGE_PATH_NOT_EXPORTED",
        ResolveError::PackageImportNotDefined(..) => "ERR_PACKAGE_IMPORT_NOT_DEFINED",
        ResolveError::InvalidPackageTarget(..) => "ERR_INVALID_PACKAGE_TARGET",
        ResolveError::Specifier(_) | ResolveError::InvalidModuleSpecifier(..) => {
            "ERR_INVALID_MODULE_SPECIFIER"
        }
        _ => "ERR_INVALID_PACKAGE_CONFIG",
    };
    let exception = Exception::from_message(ctx.clone(), &error.to_string())?;
    exception.set("code", code)?;
    Err(exception.throw())
}

/// Whether the `type` of its package makes a file an ES module.
pub(super) fn is_declared_module(path: &str) -> bool {
    FOR_IMPORT.resolve("/", path).is_ok_and(|found| found.module_type() == Some(ModuleType::Module))
}

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path.starts_with(INSTALLED) {
        return std::fs::read(path);
    }
    bundled::json(&path.to_string_lossy()).map(Vec::from).ok_or(ErrorKind::NotFound.into())
}

struct PackageFiles;

impl FileSystem for PackageFiles {
    fn new() -> Self {
        Self
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        read(path)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(read(path)?).map_err(io::Error::other)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        if path.starts_with(INSTALLED) {
            return std::fs::metadata(path).map(FileMetadata::from);
        }
        let is_folder = bundled::is_folder(&path.to_string_lossy()).ok_or(ErrorKind::NotFound)?;
        Ok(FileMetadata::new(!is_folder, is_folder, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> std::result::Result<PathBuf, ResolveError> {
        Err(io::Error::from(ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
