//! A TCP listener on loopback, with a thread for each connection.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

/// Stops accepting when dropped.
#[derive(Debug)]
pub(crate) struct Listener {
    address: SocketAddr,
    closed: Arc<AtomicBool>,
}

impl Listener {
    /// An I/O error from `serve` only means that the client went away.
    pub(crate) fn start(
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Listener {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let listener = Listener { address: socket.local_addr().unwrap(), closed: Arc::default() };
        let (serve, closed) = (Arc::new(serve), listener.closed.clone());
        thread::spawn(move || {
            let open = socket.incoming().take_while(|_| !closed.load(Ordering::SeqCst));
            for stream in open.flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        listener
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}
