//! Runs a task on a worker, and follows its operation through breaks and restarts.

use std::pin::pin;
use std::time::{Duration, Instant};

use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::longrunning::{CancelOperationRequest, Operation, operation};
use prost::Message;
use tokio::time::timeout;
use tonic::{Code, Status};

use super::action::Action;
use super::api::execution_client::ExecutionClient;
use super::api::execution_stage::Value::Queued;
use super::connection::LARGEST_MESSAGE;
use super::retry::{ANSWER_TIMEOUT, Retries, within};
use super::server::{Server, ask_capabilities};
use super::{Digest, Failure, Fault, Result, Task, api, cas, results};
use crate::invocation::RemoteSettings;

/// How long an operation may be silent before the server is asked whether it lives.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(5);

/// How often a wait looks whether its job is cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// A stream that breaks after this long had worked, so the count of retries starts again.
const HEALTHY_STREAM_AGE: Duration = Duration::from_secs(10);

const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// A task that has run.
pub struct Finished {
    pub exit_code: i32,
    /// Standard error, then standard output.
    pub printed: Vec<u8>,
    /// In the task's order, after a success.
    pub outputs: Vec<Vec<u8>>,
    /// Whether the server had the result, and ran nothing.
    pub was_cached: bool,
}

/// The state of one task on the server.
struct Execution<'a> {
    server: &'a Server,
    settings: &'a RemoteSettings,
    is_cancelled: &'a dyn Fn() -> bool,
    action: Action,
    start: Instant,
    /// The name of the operation that is under way.
    operation: Option<String>,
    queued_since: Option<Instant>,
}

pub async fn run(
    server: &Server,
    task: &Task,
    settings: &RemoteSettings,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Finished> {
    server.capabilities.require_execution()?;
    let action = |timeout| task.action(&settings.platform, server.capabilities.version, timeout);
    let mut execution = Execution {
        server,
        settings,
        is_cancelled,
        // Many servers cannot cancel a job, so only its timeout frees the worker.
        action: action(Some(settings.timeout_seconds)),
        start: Instant::now(),
        operation: None,
        queued_since: None,
    };
    let response = match execution.complete(false).await {
        // A server refuses a timeout above its own limit, which then bounds the job instead.
        Err(failure) if failure.code == Code::InvalidArgument => {
            execution.action = action(None);
            execution.complete(false).await?
        }
        response => response?,
    };
    let was_cached = response.cached_result;
    // A stored failure may be a worker's own, and a stored success may have lost its outputs.
    match collect(server, task, response).await {
        Ok(Some(finished)) if finished.exit_code == 0 || !was_cached => return Ok(finished),
        Err(failure) if failure.fault != Fault::Damaged || !was_cached => return Err(failure),
        _ => {}
    }
    let finished = collect(server, task, execution.complete(true).await?).await?;
    finished.ok_or_else(|| Failure::unable("it lost a job's output", "give it more room"))
}

/// `None` if a part has been evicted.
async fn collect(
    server: &Server,
    task: &Task,
    response: api::ExecuteResponse,
) -> Result<Option<Finished>> {
    let result = response.result.ok_or_else(malformed)?;
    let (exit_code, was_cached) = (result.exit_code, response.cached_result);
    let mut finished = Finished { exit_code, printed: Vec::new(), outputs: Vec::new(), was_cached };
    let streams =
        [(&result.stderr_raw, &result.stderr_digest), (&result.stdout_raw, &result.stdout_digest)];
    for (raw, digest) in streams {
        let text = match digest.as_ref().filter(|digest| digest.size_bytes != 0) {
            Some(digest) => results::content(server, raw, &Digest::parse(Some(digest))?).await?,
            None => Some(raw.clone()),
        };
        let Some(text) = text else { return Ok(None) };
        finished.printed.extend(text);
    }
    for path in task.outputs.iter().filter(|_| exit_code == 0) {
        let Some(output) = results::output(server, &result, path).await? else { return Ok(None) };
        finished.outputs.push(output);
    }
    Ok(Some(finished))
}

impl Execution<'_> {
    async fn complete(&mut self, skips_cache: bool) -> Result<api::ExecuteResponse> {
        let mut retries = Retries::default();
        loop {
            if self.operation.is_none() {
                cas::upload_missing(self.server, &self.action.blobs).await?;
            }
            let (began, is_resumed) = (Instant::now(), self.operation.is_some());
            let mut failure = match self.follow(skips_cache).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            // The server has forgotten the operation, or evicted an input since we asked.
            let is_forgotten =
                is_resumed && matches!(failure.code, Code::NotFound | Code::Unimplemented);
            if is_forgotten || matches!(failure.code, Code::FailedPrecondition | Code::NotFound) {
                self.operation = None;
                failure.retry_after.get_or_insert_default();
            }
            // Proxies cut a stream that is idle for long, however well the job is doing.
            if self.operation.is_some() && began.elapsed() > HEALTHY_STREAM_AGE {
                retries = Retries::default();
            }
            if let Err(failure) = retries.after(failure).await {
                self.cancel().await;
                return Err(failure);
            }
        }
    }

    /// Starts the operation or joins it again, and reads its stream to the end.
    async fn follow(&mut self, skips_cache: bool) -> Result<api::ExecuteResponse> {
        let connection = &self.server.connection;
        let mut client = ExecutionClient::new(connection.channel.clone())
            .max_decoding_message_size(LARGEST_MESSAGE);
        let deadline = Duration::from_secs(self.settings.timeout_seconds);
        let stream = match self.operation.clone() {
            Some(name) => {
                let request = connection.request(api::WaitExecutionRequest { name }, deadline);
                self.await_answer(client.wait_execution(request)).await?
            }
            None => {
                let request = api::ExecuteRequest {
                    instance_name: connection.instance.clone(),
                    action_digest: Some(self.action.digest.message()),
                    skip_cache_lookup: skips_cache,
                    inline_stderr: true,
                    ..Default::default()
                };
                self.queued_since = None;
                self.await_answer(client.execute(connection.request(request, deadline))).await?
            }
        };
        let mut stream = stream.into_inner();
        while let Some(operation) = self.await_answer(stream.message()).await? {
            if operation.done {
                self.operation = None;
                return response_of(operation);
            }
            let metadata = operation.metadata.unwrap_or_default().value;
            let metadata = api::ExecuteOperationMetadata::decode(&*metadata).unwrap_or_default();
            self.queued_since = (metadata.stage == i32::from(Queued))
                .then(|| self.queued_since.unwrap_or_else(Instant::now));
            self.operation = Some(operation.name).filter(|name| !name.is_empty());
        }
        Err(Status::unavailable("the operation's stream ended early").into())
    }

    /// Waits for `answer`, and checks meanwhile that the server lives, since a job may be silent
    /// for minutes. It does not use gRPC's pings: servers hang up on a client that pings often.
    async fn await_answer<T>(
        &self,
        answer: impl Future<Output = std::result::Result<T, Status>>,
    ) -> Result<T> {
        let (mut answer, mut last_sign) = (pin!(answer), Instant::now());
        loop {
            if let Ok(answer) = timeout(self.time_left()?.min(CANCEL_CHECK), &mut answer).await {
                return Ok(answer?);
            }
            if (self.is_cancelled)() {
                return Err(Failure::refused("the job was cancelled", "build again"));
            }
            if last_sign.elapsed() >= LIVENESS_INTERVAL {
                within(ANSWER_TIMEOUT, ask_capabilities(&self.server.connection)).await?;
                last_sign = Instant::now();
            }
        }
    }

    fn time_left(&self) -> Result<Duration> {
        let left =
            |since: Instant, seconds| Duration::from_secs(seconds).checked_sub(since.elapsed());
        let RemoteSettings { timeout_seconds, queue_seconds, .. } = *self.settings;
        let in_all = left(self.start, timeout_seconds).ok_or_else(|| {
            let cause = format!("a job took more than {timeout_seconds} s");
            Failure::unable(cause, "check the workers, or raise FATCC_REMOTE_TIMEOUT")
        })?;
        let Some(since) = self.queued_since else { return Ok(in_all) };
        left(since, queue_seconds).map(|in_queue| in_queue.min(in_all)).ok_or_else(|| {
            let cause = format!("no worker took a job in {queue_seconds} s");
            Failure::unable(cause, "add workers, or raise FATCC_REMOTE_QUEUE_TIMEOUT")
        })
    }

    /// Asks the server to stop the job. Not every server has this call.
    async fn cancel(&mut self) {
        let Some(name) = self.operation.take() else { return };
        let connection = &self.server.connection;
        let request = connection.request(CancelOperationRequest { name }, CANCEL_TIMEOUT);
        let mut client = OperationsClient::new(connection.channel.clone());
        let _ = timeout(CANCEL_TIMEOUT, client.cancel_operation(request)).await;
    }
}

fn response_of(operation: Operation) -> Result<api::ExecuteResponse> {
    let mut response = match operation.result.ok_or_else(malformed)? {
        operation::Result::Response(any) => {
            api::ExecuteResponse::decode(&*any.value).map_err(|_| malformed())?
        }
        // The protocol forbids this, yet servers do it.
        operation::Result::Error(status) => {
            api::ExecuteResponse { status: Some(status), ..Default::default() }
        }
    };
    // The server has answered, so a bad status here never means that it is unreachable.
    let checked = Failure::check(response.status.take());
    checked.map(|()| response).map_err(|failure| match failure.fault {
        Fault::Busy => failure,
        _ => Failure { fault: Fault::Unable, ..failure },
    })
}

fn malformed() -> Failure {
    Failure::unable("it ended a job without a result", "see the server's log")
}
