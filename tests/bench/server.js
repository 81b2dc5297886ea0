// A plain web server: on the socket that it is passed, or else on the port that is its argument.
const server = require('node:http').createServer((_request, response) => response.end('hello\n'));
server.listen(process.env.LISTEN_FDS ? {fd: 3} : {host: '127.0.0.1', port: Number(process.argv[2])});
