// Command bytecopy is the least that a Go proxy can be: two goroutines for each
// connection, which read and write bytes without looking at them.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: bytecopy LISTEN UPSTREAM")
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go relay(client, os.Args[2])
	}
}

func relay(client net.Conn, upstream string) {
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		log.Print(err)
		_ = client.Close()
		return
	}
	go pipe(server, client)
	pipe(client, server)
}

// pipe hides the connections' types from io.Copy, which would splice them: no
// proxy that reads its traffic can do that.
func pipe(to, from net.Conn) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}) // Either way it is over.
	_ = to.Close()
}
