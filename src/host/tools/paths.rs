//! What `@` in the user's message needs to know of a host's files: which exist, and how a name could go on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::find;
use crate::base::Site;
use crate::base::disk::{Kind, Links};
use crate::call::Effect;
use crate::tool::{Operation, Services};

const MAX_PATHS: usize = 20_000;
const MAX_DEPTH: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct InspectPath {
    pub path: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathKind {
    File,
    Folder,
    /// Nothing is there that could be attached.
    Neither,
}

/// Leaves out what ignore files name.
#[derive(Serialize, Deserialize)]
pub struct ListPaths {
    pub folder: String,
    /// Whether the folders below it are listed too.
    pub is_deep: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ListedPaths {
    /// Relative to the folder. A folder's ends with a slash.
    pub paths: Vec<String>,
    pub has_more: bool,
}

impl Operation for InspectPath {
    const METHOD: &str = "paths/inspect";
    const EFFECT: Effect = Effect::Read;
    type Reply = PathKind;
}

impl Operation for ListPaths {
    const METHOD: &str = "paths/list";
    const EFFECT: Effect = Effect::Read;
    type Reply = ListedPaths;
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let own = site.clone();
    services.add_operation(move |InspectPath { path }, _| {
        Ok(match own.inspect(&own.resolve(path), Links::Follow).map(|facts| facts.kind) {
            Ok(Kind::File) => PathKind::File,
            Ok(Kind::Folder) => PathKind::Folder,
            _ => PathKind::Neither,
        })
    });
    let site = site.clone();
    services.add_operation(move |ListPaths { folder, is_deep }, call| {
        let folder = site.resolve(folder);
        if !site.is_dir(&folder) {
            return Ok(ListedPaths::default());
        }
        // A home is no project, and on a cluster it may hold millions of files.
        let depth = if is_deep && folder != site.home { MAX_DEPTH } else { 1 };
        let paths = find::list(&site, &folder, depth, MAX_PATHS, &call.cancel)?;
        Ok(ListedPaths { has_more: paths.len() == MAX_PATHS, paths })
    });
}
