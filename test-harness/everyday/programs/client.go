// client WEB_ADDRESS ECHO_ADDRESS: fetches a page, echoes a datagram, and talks to itself.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ask(address, question string) string {
	connection := must(net.Dial("tcp", address))
	defer connection.Close()
	must(io.WriteString(connection, question))
	return string(must(io.ReadAll(connection)))
}

func serveFile(listener net.Listener) {
	connection := must(listener.Accept())
	defer connection.Close()
	var name string
	must(fmt.Fscanln(connection, &name))
	must(connection.Write(must(os.ReadFile(name))))
}

func main() {
	_, page, _ := strings.Cut(ask(os.Args[1], "GET /page HTTP/1.0\r\n\r\n"), "\r\n\r\n")
	fmt.Print(page)

	echo := must(net.Dial("udp", os.Args[2]))
	must(echo.Write([]byte("datagram")))
	buffer := make([]byte, 100)
	fmt.Println(string(buffer[:must(echo.Read(buffer))]))

	own := must(net.Listen("tcp", "127.0.0.1:0"))
	var group sync.WaitGroup
	for i := 0; i < 20; i++ {
		group.Add(1)
		go serveFile(own)
		go func(name string) {
			defer group.Done()
			must(0, os.WriteFile(name, must(exec.Command("echo", name).Output()), 0o644))
			if ask(own.Addr().String(), name+"\n") != name+"\n" {
				panic(name)
			}
		}(fmt.Sprint("file", i))
	}
	group.Wait()
	fmt.Println(must(net.InterfaceByName("lo")).Name)
}
