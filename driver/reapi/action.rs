//! A task as the protocol's messages, in their canonical form: equal work has an equal digest.

use std::collections::BTreeMap;

use bazel_remote_apis::google::protobuf::Duration;

use super::{Blob, Digest, api};

/// One run of a tool on a worker. Paths are relative to the root of the inputs, where it runs.
#[derive(Default)]
pub struct Task {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub inputs: BTreeMap<String, Input>,
    pub outputs: Vec<String>,
}

#[derive(Clone)]
pub struct Input {
    pub blob: Blob,
    pub is_executable: bool,
}

pub struct Action {
    pub digest: Digest,
    /// All that the server must hold for it.
    pub blobs: Vec<Blob>,
}

impl Task {
    /// `timeout` is the most seconds that a worker may spend on it.
    pub(super) fn action(
        &self,
        properties: &[(String, String)],
        version: (i32, i32),
        timeout: Option<u64>,
    ) -> Action {
        let mut properties = properties.to_vec();
        properties.sort();
        let properties = properties.into_iter();
        let properties: Vec<_> =
            properties.map(|(name, value)| api::platform::Property { name, value }).collect();
        let platform = (!properties.is_empty()).then_some(api::Platform { properties });
        let mut outputs = self.outputs.clone();
        outputs.sort();
        let variables = self.environment.clone().into_iter();
        let (output_paths, output_files) =
            if version >= (2, 1) { (outputs, Vec::new()) } else { (Vec::new(), outputs) };
        #[expect(deprecated, reason = "older servers read only these fields")]
        let command = Blob::message(&api::Command {
            arguments: self.arguments.clone(),
            environment_variables: variables
                .map(|(name, value)| api::command::EnvironmentVariable { name, value })
                .collect(),
            output_paths,
            output_files,
            platform: platform.clone(),
            ..Default::default()
        });
        let mut blobs = Vec::new();
        let inputs = self.inputs.iter().map(|(path, input)| (path.as_str(), input));
        let root = directory(inputs.collect(), &mut blobs);
        let action = Blob::message(&api::Action {
            command_digest: Some(command.digest.message()),
            input_root_digest: Some(root.message()),
            timeout: timeout.map(|seconds| Duration { seconds: seconds as i64, nanos: 0 }),
            platform,
            ..Default::default()
        });
        let digest = action.digest.clone();
        blobs.extend([command, action]);
        Action { digest, blobs }
    }
}

/// Adds the files and the directories of a tree to `blobs`, and returns the digest of its root.
fn directory(inputs: BTreeMap<&str, &Input>, blobs: &mut Vec<Blob>) -> Digest {
    let (mut listing, mut dirs) = (api::Directory::default(), BTreeMap::<_, BTreeMap<_, _>>::new());
    for (path, input) in inputs {
        if let Some((dir, rest)) = path.split_once('/') {
            dirs.entry(dir).or_default().insert(rest, input);
            continue;
        }
        listing.files.push(api::FileNode {
            name: path.into(),
            digest: Some(input.blob.digest.message()),
            is_executable: input.is_executable,
            node_properties: None,
        });
        blobs.push(input.blob.clone());
    }
    for (name, inputs) in dirs {
        let digest = Some(directory(inputs, blobs).message());
        listing.directories.push(api::DirectoryNode { name: name.into(), digest });
    }
    let listing = Blob::message(&listing);
    blobs.push(listing.clone());
    listing.digest
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn the_messages_are_sorted_as_the_protocol_demands() {
        let input = Input { blob: Blob::bytes(b"x".into()), is_executable: false };
        // As whole paths, "a-b/f" sorts ahead of "a/f".
        let inputs = ["z", "a-b/f", "a/f", "b"].map(|path| (path.into(), input.clone())).into();
        let task = Task { inputs, outputs: vec!["o2".into(), "o10".into()], ..Task::default() };
        let properties = [("os", "linux"), ("arch", "b"), ("arch", "a")];
        let action =
            task.action(&properties.map(|(key, value)| (key.into(), value.into())), (2, 3), None);
        let [.., root, command, action] = &action.blobs[..] else { panic!("too few blobs") };
        let bytes = |blob: &Blob| (*blob.open().unwrap()).as_ref().to_vec();

        let root = api::Directory::decode(&*bytes(root)).unwrap();
        assert!(root.files.iter().map(|file| &file.name).eq(["b", "z"]));
        assert!(root.directories.iter().map(|dir| &dir.name).eq(["a", "a-b"]));
        assert_eq!(api::Command::decode(&*bytes(command)).unwrap().output_paths, ["o10", "o2"]);
        let platform = api::Action::decode(&*bytes(action)).unwrap().platform.unwrap();
        assert!(platform.properties.iter().map(|property| &property.value).eq(["a", "b", "linux"]));
    }
}
