"""Does predict's job with pandas and ONNX Runtime: peer.py MODEL FILE > OUT."""
import sys

import onnxruntime
import pandas

session = onnxruntime.InferenceSession(sys.argv[1])
readings = pandas.read_csv(sys.argv[2], dtype="float32").to_numpy()
answers = session.run(None, {session.get_inputs()[0].name: readings})[0]
pandas.DataFrame({"prediction": answers[:, 0]}).to_csv(sys.stdout, index_label="row")
