//! Stands between fatcc and a real server, where a test can see, spoil or answer each call.

use std::sync::{Arc, Mutex};

use h2::server::SendResponse;
use h2::{RecvStream, client, server};
use prost::Message;
use prost::bytes::Bytes;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tonic::codegen::http::{HeaderMap, Request, Response, Uri};
use tonic::{Code, Status};

use super::server::Server;

pub struct Proxy {
    pub url: String,
    methods: Arc<Mutex<Vec<String>>>,
    runtime: Option<Runtime>,
}

pub struct Call {
    pub method: String,
    /// How many calls of this method came before.
    pub turn: usize,
    pub headers: HeaderMap,
    pub messages: Vec<Vec<u8>>,
    uri: Uri,
    port: u16,
}

pub struct Reply {
    pub messages: Vec<Vec<u8>>,
    pub status: Status,
}

type Rule = Arc<dyn Fn(Call) -> Reply + Send + Sync>;

impl Proxy {
    pub fn new(server: &Server, rule: impl Fn(Call) -> Reply + Send + Sync + 'static) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("grpc://{}", listener.local_addr().unwrap());
        let (methods, port) = (Arc::<Mutex<Vec<String>>>::default(), server.port);
        let seen = Arc::clone(&methods);
        let rule: Rule = Arc::new(move |call: Call| {
            let mut seen = seen.lock().unwrap();
            let turn = seen.iter().filter(|method| **method == call.method).count();
            seen.push(call.method.clone());
            drop(seen);
            rule(Call { turn, ..call })
        });
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, port, Arc::clone(&rule)));
            }
        });
        Self { url, methods, runtime: Some(runtime) }
    }

    pub fn calls(&self, method: &str) -> usize {
        self.methods.lock().unwrap().iter().filter(|seen| *seen == method).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

impl Call {
    pub fn request<T: Message + Default>(&self) -> T {
        T::decode(&*self.messages[0]).unwrap()
    }

    /// The real server's reply.
    pub fn forward(&self) -> Reply {
        let exchange = async {
            let socket = TcpStream::connect(("127.0.0.1", self.port)).await.ok()?;
            socket.set_nodelay(true).ok()?;
            let (mut sender, connection) = client::handshake(socket).await.ok()?;
            tokio::spawn(connection);
            let mut request = Request::post(self.uri.clone()).body(()).unwrap();
            *request.headers_mut() = self.headers.clone();
            let (response, mut body) = sender.send_request(request, false).ok()?;
            body.send_data(framed(&self.messages), true).ok()?;
            let (head, mut body) = response.await.ok()?.into_parts();
            let messages = read_messages(&mut body).await?;
            let trailers = body.trailers().await.ok()?.unwrap_or(head.headers);
            Some(Reply { messages, status: Status::from_header_map(&trailers)? })
        };
        Handle::current().block_on(exchange).unwrap_or(Reply::error(Code::Unavailable, "no server"))
    }
}

impl Reply {
    pub fn error(code: Code, message: &str) -> Self {
        Self { messages: Vec::new(), status: Status::new(code, message) }
    }

    pub fn of(message: &impl Message) -> Self {
        Self { messages: vec![message.encode_to_vec()], status: Status::ok("") }
    }

    /// Changes the last message, if there is one.
    pub fn edit<T: Message + Default>(mut self, change: impl FnOnce(&mut T)) -> Self {
        if let Some(bytes) = self.messages.last_mut() {
            let mut message = T::decode(&**bytes).unwrap();
            change(&mut message);
            *bytes = message.encode_to_vec();
        }
        self
    }

    /// Breaks off a stream after the messages that it has.
    pub fn broken(self) -> Self {
        Self { status: Status::unavailable("cut"), ..self }
    }
}

async fn serve(socket: TcpStream, port: u16, rule: Rule) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut builder = server::Builder::new();
    builder.initial_window_size(8 << 20).initial_connection_window_size(8 << 20);
    let mut connection = builder.max_frame_size(1 << 20).handshake(socket).await.ok()?;
    while let Some(Ok((request, respond))) = connection.accept().await {
        tokio::spawn(answer(request, respond, port, Arc::clone(&rule)));
    }
    Some(())
}

async fn answer(
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    port: u16,
    rule: Rule,
) -> Option<()> {
    let (head, mut body) = request.into_parts();
    let messages = read_messages(&mut body).await?;
    let method = head.uri.path().rsplit('/').next()?.to_owned();
    let call = Call { method, turn: 0, headers: head.headers, messages, uri: head.uri, port };
    let reply = tokio::task::spawn_blocking(move || rule(call)).await.ok()?;
    let response = Response::builder().header("content-type", "application/grpc");
    let mut body = respond.send_response(response.body(()).unwrap(), false).ok()?;
    body.send_data(framed(&reply.messages), false).ok()?;
    let mut trailers = HeaderMap::new();
    reply.status.add_header(&mut trailers).unwrap();
    body.send_trailers(trailers).ok()
}

async fn read_messages(body: &mut RecvStream) -> Option<Vec<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(data) = body.data().await {
        let data = data.ok()?;
        body.flow_control().release_capacity(data.len()).ok()?;
        bytes.extend_from_slice(&data);
    }
    let (mut rest, mut messages) = (&bytes[..], Vec::new());
    while let Some(([_, size @ ..], after)) = rest.split_first_chunk::<5>() {
        let message;
        (message, rest) = after.split_at(u32::from_be_bytes(*size) as usize);
        messages.push(message.to_vec());
    }
    Some(messages)
}

fn framed(messages: &[Vec<u8>]) -> Bytes {
    let frame =
        |message: &Vec<u8>| [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    messages.iter().map(frame).collect::<Vec<_>>().concat().into()
}
