//! Lets the file tools see an editor's unsaved text, and write through the editor.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;

use super::view::View;
use super::wire::FileText;
use crate::base::OpenFiles;

/// `None` unless the editor offers its text. Writing through it without that could overwrite unsaved work.
pub fn open_files(view: &Arc<View>) -> Option<Arc<OpenFiles>> {
    if !view.editor.capabilities().fs.read_text_file {
        return None;
    }
    let reading = view.clone();
    let writing = view.clone();
    Some(Arc::new(OpenFiles {
        read: Box::new(move |path, cancel| {
            let params = json!({"sessionId": reading.session_id, "path": path.to_str()?});
            let file: FileText = reading.editor.request("fs/read_text_file", params, cancel).ok()?;
            Some(file.content)
        }),
        write: Box::new(move |path, content, cancel| {
            let Some(path) = path.to_str().filter(|_| writing.editor.capabilities().fs.write_text_file)
            else {
                return false;
            };
            let params = json!({"sessionId": writing.session_id, "path": path, "content": content});
            writing.editor.request::<IgnoredAny>("fs/write_text_file", params, cancel).is_ok()
        }),
    }))
}
