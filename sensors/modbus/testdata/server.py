"""Serves known registers with pymodbus: server.py tcp PORT, or server.py rtu DEVICE."""
import sys

from pymodbus.constants import Endian
from pymodbus.datastore import ModbusSequentialDataBlock as Block
from pymodbus.datastore import ModbusServerContext, ModbusSlaveContext
from pymodbus.payload import BinaryPayloadBuilder
from pymodbus.server import StartSerialServer, StartTcpServer
from pymodbus.transaction import ModbusRtuFramer

holding = []
for words, within in [(Endian.Big, Endian.Big), (Endian.Little, Endian.Big), (Endian.Big, Endian.Little), (Endian.Little, Endian.Little)]:
    values = BinaryPayloadBuilder(byteorder=within, wordorder=words)
    values.add_32bit_float(230.1)
    values.add_32bit_int(-123456)
    values.add_64bit_float(1e-7)
    values.add_16bit_int(-2)
    values.add_16bit_uint(65000)
    holding += values.to_registers()

meter = ModbusSlaveContext(
    hr=Block(0, holding), ir=Block(0, [0x47F1, 0x2000]), co=Block(0, [0, 1]), di=Block(0, [1]), zero_mode=True
)
other = ModbusSlaveContext(hr=Block(0, [77]), zero_mode=True)
context = ModbusServerContext(slaves={1: meter, 7: other}, single=False)
if sys.argv[1] == "tcp":
    StartTcpServer(context=context, address=("127.0.0.1", int(sys.argv[2])), allow_reuse_address=True)
else:
    StartSerialServer(context=context, framer=ModbusRtuFramer, port=sys.argv[2], baudrate=115200)
