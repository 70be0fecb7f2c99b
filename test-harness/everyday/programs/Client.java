import java.net.*;
import java.net.http.*;
import java.nio.file.*;

/** Client URL HOST UDP_PORT: fetches a page, echoes a datagram, and uses files and a child. */
public class Client {
    public static void main(String[] arguments) throws Exception {
        URI page = URI.create(arguments[0]);
        System.out.print(HttpClient.newHttpClient()
            .send(HttpRequest.newBuilder(page).build(), HttpResponse.BodyHandlers.ofString())
            .body());
        System.out.print(new String(page.toURL().openStream().readAllBytes()));

        try (DatagramSocket socket = new DatagramSocket()) {
            InetAddress host = InetAddress.getByName(arguments[1]);
            int port = Integer.parseInt(arguments[2]);
            socket.send(new DatagramPacket("datagram".getBytes(), 8, host, port));
            DatagramPacket reply = new DatagramPacket(new byte[8], 8);
            socket.receive(reply);
            System.out.println(new String(reply.getData()) + " " + (reply.getPort() == port));
        }

        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
             Socket client = new Socket(loopback, server.getLocalPort())) {
            System.out.println(server.accept().getPort() == client.getLocalPort());
        }
        System.out.println(NetworkInterface.getByInetAddress(loopback).getName());

        Path temporary = Files.writeString(Files.createTempFile("client", ".txt"), "moved\n");
        Files.move(temporary, Path.of("kept"));
        System.exit(new ProcessBuilder("cat", "kept").inheritIO().start().waitFor());
    }
}
